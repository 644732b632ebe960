"""Moving targets: the lemniscate, phase planes, and flights through disturbed air."""

import math
from collections.abc import Sequence

import numpy as np

from quadmimic.evaluation import metrics
from quadmimic.evaluation.scenario import (
    DISTANCE_AXES,
    Axes,
    Outcome,
    Rig,
    Scenario,
    Scores,
    score_cases,
    until_failure,
)
from quadmimic.evaluation.scenarios.sensing import disturb
from quadmimic.evaluation.scenarios.steps import HOVER_SECONDS, STEP
from quadmimic.paths import signals
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.allocation import Allocator
from quadmimic.physics.plant import Plant
from quadmimic.simulation.flight import AXES, FlightRecord, resting_at

LEMNISCATE_FREQUENCIES = (0.1, 0.2, 0.3)  # Hz
LEMNISCATE_LAG = 0.05  # s
LEMNISCATE_CASES = (*(f"{each:g}Hz" for each in LEMNISCATE_FREQUENCIES), "0.2Hz_lagged")
LAPS = 3
PATH_AXES = {f"{case}, from above": Axes("x (m)", "y (m)", equal=True) for case in LEMNISCATE_CASES}
FAST_RADIUS, FAST_SECONDS, FAST_EASING = 1.5, 12.0, 2.0  # m, s and s
FAST_SHARE, FAST_ACCELERATION = 0.5, 12.0  # of the level acceleration that the airframe can hold; and m/s², at most


def with_velocity(rig: Rig, targets: np.ndarray) -> np.ndarray:
    """Position and velocity alone, as the paper gives them. A controller that wants more must difference it."""
    return signals.with_derivatives(targets[:, :4], rig.rate)[:, : targets.shape[1]]


def fly_lemniscates(
    rig: Rig, frequencies: tuple[float, ...], plant: Plant | None = None, cases: Sequence[str] = ()
) -> Outcome:
    targets = rig.hold(LAPS / min(frequencies), np.zeros(len(frequencies)), 0.0, 2.0, 0.0)
    for drone, frequency in enumerate(frequencies):
        targets[:, :2, drone] = signals.lemniscate(rig.times(LAPS / min(frequencies)), 1.0, frequency).T
    flights = rig.fly(with_velocity(rig, targets), plant=plant)
    scores: Scores = {}
    errors, paths, wanted = {}, {}, {}
    for drone, frequency in enumerate(frequencies):
        case, lap = cases[drone] if cases else f"{frequency:g}Hz", round(rig.rate / frequency)
        its = flights.only(drone, LAPS * lap)
        scores |= score_cases(its, [case], lambda _: {"RMSE": metrics.rms(its.distance[lap:])})  # noqa: B023
        errors[case] = until_failure(its, 0, its.times, its.distance[:, 0])
        begin, title = lap if "RMSE" in scores[case] else 0, f"{case}, from above"
        paths[title] = until_failure(its, 0, its.states[begin:, 0, 0], its.states[begin:, 1, 0], begin)
        wanted[title] = (its.targets[:lap, 0, 0], its.targets[:lap, 1, 0])
    return Outcome(scores, errors | paths, wanted)


def _lemniscates(rig: Rig) -> Outcome:
    lags = np.array([rig.airframe.motor_lag] * len(LEMNISCATE_FREQUENCIES) + [LEMNISCATE_LAG])
    return fly_lemniscates(rig, (*LEMNISCATE_FREQUENCIES, 0.2), Plant(rig.airframe, motor_lag=lags), LEMNISCATE_CASES)


def _fast_path(rig: Rig) -> Outcome:
    """A saddle around a circle, eased into, whose greatest acceleration takes a set share of the spare thrust."""
    lift = Allocator.of(rig.airframe).lift
    acceleration = min(FAST_ACCELERATION, FAST_SHARE * GRAVITY * math.sqrt(lift**2 - 1))
    turn_rate, times = math.sqrt(acceleration / FAST_RADIUS), rig.times(FAST_SECONDS)
    angle = turn_rate * (times - FAST_EASING * np.tanh(times / FAST_EASING))
    pose = FAST_RADIUS * np.array([np.sin(angle), 1 - np.cos(angle), 0.08 * np.sin(2 * angle), 0 * angle])
    pose[2] += 2.0
    pose[3] = 0.5 * angle + 0.15 * np.sin(angle)
    flights, scored = rig.fly(signals.with_derivatives(pose.T[..., None], rig.rate)), times > 2 * FAST_EASING
    errors = {"RMSE": metrics.rms(flights.distance[scored]), "yaw_RMSE": metrics.rms(flights.errors[scored, 3])}
    shown = {"position": flights.distance[:, 0], "yaw": flights.errors[:, 3, 0]}
    curves = {title: until_failure(flights, 0, times, values) for title, values in shown.items()}
    return Outcome(score_cases(flights, ["saddle"], lambda _: errors), curves)


def _phase_planes(rig: Rig) -> Outcome:
    kinds, seconds = ("step", "sinusoid", "disturbance"), HOVER_SECONDS + 5.0
    targets, since = (rig.hold(seconds, np.zeros(12), 0.0, 1.0, 0.0), np.maximum(rig.times(seconds) - HOVER_SECONDS, 0))
    for axis in range(4):
        targets[:, axis, axis] += STEP * (since > 0)
        targets[:, axis, 4 + axis] += STEP * np.sin(math.tau * 0.3 * since)
    offsets = disturb(rig, len(targets), size=1.0)["sensor_errors"][..., :4]
    flights = rig.fly(targets, sensor_errors=np.pad(offsets, ((0, 0), (0, 0), (8, 0))))
    pose, speeds = flights.pose, flights.states[:, (7, 8, 9, 12)]
    cases = [f"{axis}_{kind}" for kind in kinds for axis in AXES]
    scores = score_cases(flights, cases, lambda d: {"peak_speed": float(np.abs(speeds[:, d % 4, d]).max())})
    curves = {case: until_failure(flights, d, pose[:, d % 4, d], speeds[:, d % 4, d]) for d, case in enumerate(cases)}
    return Outcome(scores, curves)


def _downwash(rig: Rig) -> Outcome:
    targets = rig.hold(15.0, 0.0, 0.0, np.array([1.0, 1.5]), 0.0)
    targets[:, 0] = 0.5 * np.cos(math.tau * rig.times(15.0) / 5.0)[:, None] * [1, -1]
    lower = rig.fly(with_velocity(rig, targets), downwash=True).only(0)
    drop = lower.errors[:, 2, 0]
    scores = score_cases(lower, ["lower"], lambda _: {"RMSE": metrics.rms(lower.distance), "largest_drop": drop.max()})
    return Outcome(scores, {"drop of the lower drone": until_failure(lower, 0, lower.times, drop)})


def _ground_effect(rig: Rig) -> Outcome:
    radii = np.array([3.0, 5.0, 10.0])
    heights = np.maximum(radii * rig.airframe.rotor_radius, radii * rig.airframe.body_height)
    flights = rig.fly(rig.hold(8.0, 0.0, 0.0, heights, 0.0), plant=Plant(rig.airframe, ground_effect=True))
    cases, errors = ("low", "middle", "high"), flights.errors[:, 2]
    scores = score_cases(flights, cases, lambda drone: {"RMSE": metrics.rms(errors[:, drone])})
    curves = {
        f"hover at {h:.3f} m": until_failure(flights, d, flights.times, errors[:, d]) for d, h in enumerate(heights)
    }
    return Outcome(scores, curves)


def _take_off_and_landing(rig: Rig) -> Outcome:
    ground, times = rig.airframe.body_height / 2, rig.times(11.0)
    targets = rig.hold(11.0, 0.0, 0.0, 0.0, 0.0)
    descent = np.clip((times - 5.0) / 4.0, 0, 1)
    targets[:, 2, 0] = ground + (1.0 - ground) * (1 + np.cos(math.pi * descent)) / 2
    plant = Plant(rig.airframe, ground_effect=True, rotor_drag=True)
    flights = rig.fly(with_velocity(rig, targets), resting_at(0.0, 0.0, ground + 1e-3, 0.0), plant)
    shown = {"height": flights.states[:, 2, 0], "error": flights.distance[:, 0]}
    return Outcome(
        score_cases(flights, ["flight"], lambda _: _landing_scores(flights, round(5.0 * rig.rate))),
        {title: until_failure(flights, 0, times, values) for title, values in shown.items()},
        {"height": (times, targets[:, 2, 0])},
    )


def _landing_scores(flights: FlightRecord, descent: int) -> dict[str, float]:
    climb = metrics.StepResponse.of(flights.errors[:descent, 2, 0], 1.0, flights.rate)
    return {
        "Ts": climb.settling_time,
        "settled": float(climb.settled),
        "Os": climb.overshoot,
        "RMSE": metrics.rms(flights.distance[descent:]),
        "final_height": float(flights.states[-1, 2, 0] - flights.airframe.body_height / 2),
    }


lemniscate = Scenario(
    "lemniscate",
    "Lemniscate",
    "Equation 20 with a = 1 m, at 2 m, from rest at its centre, with the target's velocity given (4.3.5). "
    "Top speeds are 0.9, 1.8 and 2.7 m/s. RMSE is of laps two and three, though a later crash is counted. "
    "The lagged case has 50 ms of motor lag, which the controller is not told.",
    _lemniscates,
    ("RMSE",),
    DISTANCE_AXES,
    headline=("0.2Hz", "RMSE"),
    panel_axes=PATH_AXES,
)
fast_path = Scenario(
    "fast_path",
    "Fast path",
    f"A saddle around a circle of {FAST_RADIUS:g} m with turning yaw, at half the level acceleration that the airframe "
    "can hold. The target's velocity, acceleration, jerk and yaw rate are all given.",
    _fast_path,
    ("RMSE", "yaw_RMSE"),
    DISTANCE_AXES,
    headline=("saddle", "RMSE"),
    panel_axes={"yaw": Axes(y_label="error (rad)")},
)
downwash = Scenario(
    "downwash",
    "Downwash",
    "Two drones 0.5 m apart in height cross along x on opposite sinusoids of 0.5 m and 5 s (4.3.6).",
    _downwash,
    ("RMSE", "largest_drop"),
    headline=("lower", "largest_drop"),
)
phase_plane = Scenario(
    "phase_plane",
    "Phase planes",
    "Speed against position on each axis, for a step, a sinusoid and a disturbance (4.3.7).",
    _phase_planes,
    ("peak_speed",),
    ("position (m or rad)", "speed (per s)"),
)
ground_effect = Scenario(
    "ground_effect",
    "Ground effect",
    "Hovering at 3, 5 and 10 rotor radii, or body heights if those are larger, where the ground adds thrust.",
    _ground_effect,
    ("RMSE",),
    headline=("low", "RMSE"),
)
drag = Scenario(
    "drag",
    "Drag",
    "The 0.2 Hz lemniscate with rotor drag.",
    lambda rig: fly_lemniscates(rig, (0.2,), Plant(rig.airframe, rotor_drag=True)),
    ("RMSE",),
    DISTANCE_AXES,
    headline=("0.2Hz", "RMSE"),
    panel_axes=PATH_AXES,
)
take_off = Scenario(
    "take_off",
    "Take-off and landing",
    "From the ground to a target at 1 m, then down in 4 s, with ground effect and drag. "
    "Ts and Os are the climb's; RMSE is the descent's.",
    _take_off_and_landing,
    ("Ts", "Os", "RMSE", "final_height"),
    ("time (s)", "height (m)"),
    headline=("flight", "Ts"),
    panel_axes={"error": DISTANCE_AXES},
)
