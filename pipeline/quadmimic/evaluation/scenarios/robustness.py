"""Drones that are not their airframe, and starts that are not a hover."""

from dataclasses import replace

import numpy as np

from quadmimic.evaluation import metrics
from quadmimic.evaluation.scenario import Axes, Outcome, Rig, Scenario, score_cases, until_failure
from quadmimic.physics.airframe import AnyAirframe
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import DEGREE
from quadmimic.simulation.flight import LOST_DISTANCE, FlightRecord, resting_at
from quadmimic.simulation.randomisation import Draws, Envelope, upset_starts

SECONDS, SCORED_SECONDS = 10.0, 2.0
HELD = 0.05  # m
MOVE = (0.4, -0.3, 2.0, 0.3)
ENVELOPE_DRAWS, FIELD_DRAWS, RECOVERY_DRAWS = 200, 100, 100
DRIFTS, DRIFT_SECONDS = (0.005, DEGREE, 0.04, 0.0), 0.3  # of position, attitude, velocity and rates, in SI
GYRO_NOISE, POSITION_AGE, CENTRE_OFFSET = 0.05, 0.02, 0.1  # rad/s; s at most; and of the arm, at most
LAGS = np.arange(1, 21) * 0.01  # s
DELAYS = np.arange(1, 7) / 48  # s
MASS_FACTORS = 1 + np.arange(1, 21) * 0.05


def _fly_move(rig: Rig, drones: int, plant: Plant, **events: np.ndarray) -> tuple[FlightRecord, np.ndarray]:
    """The flights, and each one's mean distance at the end: infinite after a crash."""
    targets = rig.hold(SECONDS, *np.repeat(MOVE, drones).reshape(4, -1))
    flights = rig.fly(targets, resting_at(np.zeros(drones), 0.0, 2.0, 0.0), plant, **events)
    return flights, _final_distance(flights)


def _final_distance(flights: FlightRecord) -> np.ndarray:
    distance = flights.distance[-round(SCORED_SECONDS * flights.rate) :].mean(axis=0)
    return np.where(flights.crashed, np.inf, distance)


def _rate(name: str, flights: FlightRecord, distance: np.ndarray) -> Outcome:
    held = distance < HELD
    low, high = metrics.wilson_interval(int(held.sum()), len(held))
    scores = {
        name: held.mean(), f"{name}_low": low, f"{name}_high": high, "median_error": np.median(distance),
        "share_crashed": flights.crashed.mean(), "draws": len(held),
    }  # fmt: skip
    curve = (np.arange(1, len(held) + 1) / len(held), np.sort(np.where(flights.lost, np.inf, distance)))
    return Outcome({"all": scores}, {"final distance, draws sorted": curve})


def weather(rng: np.random.Generator, draws: Draws, steps: int) -> dict[str, np.ndarray]:
    """The drawn wind and sensor noise, as events of a course."""
    drones = len(draws.mass_factor)
    return {
        "pushes": np.broadcast_to(np.pad(draws.wind, ((0, 4), (0, 0))), (steps, 6, drones)),
        "sensor_errors": rng.standard_normal((steps, 12, drones), np.float32) * np.array(draws.noise, np.float32),
    }


def _envelope(rig: Rig) -> Outcome:
    draws = Envelope().draw(rng := rig.rng(), rig.airframe, np.ones(ENVELOPE_DRAWS))
    events = weather(rng, draws, len(rig.times(SECONDS)))
    return _rate("held", *_fly_move(rig, ENVELOPE_DRAWS, draws.plant(rig.airframe), **events))


def add_drift(rng: np.random.Generator, errors: np.ndarray, rate: int) -> None:
    """Add the field estimator's drift and bias to the sensors' `errors` [steps, 12, drones]."""
    kept, drift = np.exp(-1 / (DRIFT_SECONDS * rate)), rng.standard_normal(errors.shape[1:])
    bias = np.repeat([0, DEGREE, 0, 0], 3)[:, None] * rng.uniform(-1, 1, drift.shape)
    for row in errors:
        drift = kept * drift + np.sqrt(1 - kept**2) * rng.standard_normal(drift.shape)
        row += np.repeat(DRIFTS, 3)[:, None] * drift + bias


def in_the_field(
    rng: np.random.Generator, airframe: AnyAirframe, draws: Draws, steps: int, rate: int
) -> tuple[Plant, dict[str, np.ndarray]]:
    """The drawn drones, each with its centre of mass off; and the events of a course through the field's estimator."""
    drones = len(draws.mass_factor)
    events = weather(rng, draws._replace(noise=(*draws.noise[:-3], *np.full((3, drones), GYRO_NOISE))), steps)
    add_drift(rng, events["sensor_errors"], rate)
    offset = CENTRE_OFFSET * np.linalg.norm(airframe.rotors, axis=1).mean(axis=0) * rng.random(drones)
    bearing = rng.uniform(0, 2 * np.pi, drones)
    plant = replace(draws.plant(airframe), centre=(offset * np.cos(bearing), offset * np.sin(bearing)))
    return plant, events | {"position_age": rng.uniform(0, POSITION_AGE, drones)}


def _field(rig: Rig) -> Outcome:
    draws = Envelope().draw(rng := rig.rng(), rig.airframe, np.ones(FIELD_DRAWS))
    plant, events = in_the_field(rng, rig.airframe, draws, len(rig.times(SECONDS)), rig.rate)
    return _rate("held", *_fly_move(rig, FIELD_DRAWS, plant, **events))


def _margins(rig: Rig) -> Outcome:
    ladders = {"motor_lag": LAGS, "delay": DELAYS, "mass_factor": MASS_FACTORS}
    varied = np.repeat(list(ladders), [len(ladder) for ladder in ladders.values()])
    values = np.concatenate(list(ladders.values()))
    delay = np.where(varied == "delay", np.round(values * rig.rate), 0)
    plant = Plant(
        rig.airframe,
        mass_factor=np.where(varied == "mass_factor", values, 1.0),
        motor_lag=np.where(varied == "motor_lag", values, rig.airframe.motor_lag),
        delay=delay,
        max_delay=int(delay.max()),
    )
    _, distance = _fly_move(rig, len(values), plant)
    values = np.where(varied == "delay", delay / rig.rate, values)
    scores, curves = {}, {}
    for name in ladders:
        ladder, ends = values[varied == name], distance[varied == name]
        scores[name] = ladder[np.logical_and.accumulate(ends < HELD)].max(initial=float(name == "mass_factor"))
        scores[f"{name}_at_limit"] = float((ends < HELD).all())
        curves[name] = (ladder, np.where(ends > LOST_DISTANCE, np.inf, ends))
    return Outcome({"largest": scores}, curves)


def _payload(rig: Rig) -> Outcome:
    flights = rig.fly(rig.hold(SECONDS, 0.0, 0.0, 2.0, 0.0), plant=Plant(rig.airframe, mass_factor=1.2))
    scores = score_cases(flights, ["x1.2"], lambda _: {"hover_error": _final_distance(flights)[0]})
    return Outcome(scores, {"height error": until_failure(flights, 0, flights.times, flights.errors[:, 2, 0])})


def _recovery(rig: Rig) -> Outcome:
    start = upset_starts(rig.rng(), RECOVERY_DRAWS, max_speed=3.0)
    start[2] = 5.0
    start[3:7, :4] = np.transpose([[1, 0, 0, 0], [0, 1, 0, 0]] * 2)  # exactly upside down, which chance never is
    flights = rig.fly(rig.hold(SECONDS, np.zeros(RECOVERY_DRAWS), 0.0, 5.0, 0.0), start)
    return _rate("recovered", flights, _final_distance(flights))


_BY_DRAW = Axes("share of draws", "final distance (m)", log=True)
envelope = Scenario(
    "envelope",
    "Robustness envelope",
    f"{ENVELOPE_DRAWS} hidden draws of motor lag (0-80 ms), delay (0-1 step), mass (× 0.8-1.3), motor strengths "
    "(× 0.9-1.1) and side wind (up to 15% of the weight), with sensor noise. A move is held when the mean "
    "distance over the last 2 of 10 s is under 5 cm.",
    _envelope,
    ("held", "held_low", "held_high", "median_error", "share_crashed"),
    _BY_DRAW,
    headline=("all", "held"),
)
field = Scenario(
    "field",
    "Field",
    f"{FIELD_DRAWS} draws of the envelope with the centre of mass off by up to a tenth of the arm, seen through an "
    "estimator like a real Crazyflie's. Position, attitude and velocity drift by 5 mm, 1° and 0.04 m/s; attitude has a "
    "bias of up to 1°; position is up to 20 ms old; and the gyro has 0.05 rad/s of noise.",
    _field,
    ("held", "held_low", "held_high", "median_error", "share_crashed"),
    _BY_DRAW,
    headline=("all", "median_error"),
)
margins = Scenario(
    "margins",
    "Margins",
    "The largest motor lag (to 0.2 s), command delay (to 0.125 s) and mass factor (to 2), each alone and "
    "without noise, up to which the envelope's move is held.",
    _margins,
    ("motor_lag", "delay", "mass_factor"),
    _BY_DRAW._replace(x_label="seconds"),
    headline=("largest", "motor_lag"),
    panel_axes={"mass_factor": _BY_DRAW._replace(x_label="multiple of the mass")},
)
payload = Scenario(
    "payload",
    "Payload",
    "Hovering with 1.2 times the mass. The error is the mean distance over the last 2 of 10 s.",
    _payload,
    ("hover_error",),
    headline=("x1.2", "hover_error"),
)
recovery = Scenario(
    "recovery",
    "Recovery",
    f"{RECOVERY_DRAWS} starts at any attitude, upside down too, at up to 3 m/s with 5 m below. "
    "Recovered means back within 5 cm, without touching the ground.",
    _recovery,
    ("recovered", "recovered_low", "recovered_high", "median_error", "share_crashed"),
    _BY_DRAW,
    headline=("all", "recovered"),
)
