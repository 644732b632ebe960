"""What the controller does with disturbances and noisy sensors."""

import math
from typing import Any

import numpy as np

from quadmimic.control.neural.model import DirectDesign
from quadmimic.evaluation import metrics
from quadmimic.evaluation.scenario import Baselines, Outcome, Rig, Scenario, Scores, score_cases, until_failure
from quadmimic.evaluation.scenarios.steps import HOVER_SECONDS, RESPONSE_SECONDS, with_f1
from quadmimic.simulation import disturbances
from quadmimic.simulation.flight import AXES

RECOVERED = 0.005  # m or rad
NOISE_SECONDS = 10.0
# The paper's Table 16, by axis: position, velocity and acceleration.
NOISE = np.array([
    [8.180e-3, 1.002e-2, 4.093e-1], [8.176e-3, 8.609e-3, 3.494e-1],
    [4.037e-2, 6.607e-2, 1.009], [3.141e-3, 7.241e-2, 2.080],
])  # fmt: skip
NOISY_SIGNALS = ("position", "velocity", "acceleration")
SENSOR_CHANNELS = ((0, 6), (1, 7), (2, 8), (5, 11))  # of each axis's position and velocity
PUSH_CHANNELS = (0, 1, 2, 5)


def disturb(rig: Rig, steps: int, size: float) -> dict[str, Any]:
    """Events for 8 drones: an offset to the measured state on each axis, then a push on each."""
    begin = round(HOVER_SECONDS * rig.rate)
    offsets, pushes = np.zeros((steps, 12, 8)), np.zeros((steps, 6, 8))
    since = np.arange(steps) - begin
    # The last step counts in part, so that every control rate gets the same impulse.
    offset, push = (
        size * (since >= 0) * np.clip(seconds * rig.rate - since, 0, 1)
        for seconds in (disturbances.OFFSET_SECONDS, disturbances.PUSH_SECONDS)
    )
    for axis, ((channel, largest), pushed) in enumerate(zip(disturbances.OFFSETS, PUSH_CHANNELS, strict=True)):
        offsets[:, channel, axis] = largest * offset
        pushes[:, pushed, 4 + axis] = disturbances.largest_push(rig.airframe)[pushed] * push
    return {"sensor_errors": offsets, "pushes": pushes}


def _disturbance(rig: Rig) -> Outcome:
    targets = rig.hold(HOVER_SECONDS + RESPONSE_SECONDS, np.zeros(8), 0.0, 1.0, 0.0)
    flights = rig.fly(targets, **disturb(rig, len(targets), size=2.0))
    begin = round(HOVER_SECONDS * rig.rate)
    errors = flights.errors[begin:]

    def measure(drone: int) -> dict[str, float]:
        error = errors[:, drone % 4, drone]
        seconds, settled = metrics.settling_time(error, RECOVERED, rig.rate)
        return {
            "Ts": seconds,
            "settled": float(settled),
            "peak_error": float(np.abs(error).max()),
            "ITSE": metrics.itse(error, rig.rate),
            "Q": metrics.effort(flights.commands[begin:, :, drone], rig.airframe.hover_rpm),
        }

    cases, shown = [f"{axis}_{kind}" for kind in ("offset", "push") for axis in AXES], rig.times(4.0)
    curves = {
        case: until_failure(flights, drone, shown, errors[: len(shown), drone % 4, drone], begin)
        for drone, case in enumerate(cases)
    }
    return Outcome(score_cases(flights, cases, measure), curves)


def _with_disturbance_f1(scores: Scores, baselines: Baselines) -> Scores:
    """F1 with the peak error standing in for the overshoot."""

    def renamed(table: Scores, old: str, new: str) -> Scores:
        return {case: {new if key == old else key: v for key, v in row.items()} for case, row in table.items()}

    as_steps = (renamed(table, "peak_error", "Os") for table in (scores, baselines.same_rate, baselines.fast))
    compared = with_f1(next(as_steps), Baselines(*as_steps))
    for row in compared.values():
        row.pop("F1_strict", None)  # its + 1 is in per cent of a step, and there is no step here
        row.pop("Total", None)
    return renamed(compared, "Os", "peak_error")


def _noise(rig: Rig) -> Outcome:
    design = getattr(getattr(rig.controller, "model", None), "design", None)
    reads_acceleration = isinstance(design, DirectDesign) and design.features.kind == "absolute"
    targets = rig.hold(NOISE_SECONDS, np.zeros(13), 0.0, 1.0, 0.0)  # the last drone flies without noise
    noise = rig.rng().uniform(-1, 1, (len(targets), 4, 3)) * NOISE
    # Acceleration is differenced from velocity, so its noise enters as the velocity noise that has it.
    noise[..., 2] *= 1 / rig.rate / math.sqrt(2)
    errors = np.zeros((len(targets), 12, 13))
    for axis, (position, velocity) in enumerate(SENSOR_CHANNELS):
        errors[:, (position, velocity, velocity), range(3 * axis, 3 * axis + 3)] = noise[:, axis]
    flights = rig.fly(targets, sensor_errors=errors)
    departure = flights.errors - flights.errors[..., -1:]

    def measure(drone: int) -> dict[str, float]:
        axis, signal = divmod(drone % 12, 3)
        if signal == 2 and not reads_acceleration:
            return {"not_an_input": 1.0}
        return {"degradation": 100 * metrics.rms(departure[:, axis, drone]) ** 2 / NOISE[axis, signal]}  # equation 19

    cases = [f"{axis}_{signal}" for axis in AXES for signal in NOISY_SIGNALS]
    scores = score_cases(flights, [*cases, "clean"], measure)
    del scores["clean"]
    curves = {
        case: until_failure(flights, i, flights.times, departure[:, i // 3, i])
        for i, case in enumerate(cases)
        if i % 3 < 2
    }
    return Outcome(scores, curves)


disturbance = Scenario(
    "disturbance",
    "Disturbances",
    "At hover, twice the dataset's largest (4.3.3 and Table 15): a brief offset of the measured state, as in "
    "the paper's experiment, or a push, as in its equation 2. Ts is until the error stays under 5 mm or mrad.",
    _disturbance,
    ("Ts", "peak_error", "ITSE", "Q", "F1"),
    ("time (s)", "error (m or rad)"),
    headline=("mean", "peak_error"),
    cases=(*(f"{axis}_{kind}" for kind in ("offset", "push") for axis in AXES), "mean"),
    compare=_with_disturbance_f1,
)
noise = Scenario(
    "noise",
    "Noise",
    "Uniform noise of Table 16's sizes on one signal at a time (4.3.4 and Table 17). Degradation is the mean "
    "squared departure from the flight without noise, in per cent of the noise's size (equation 19).",
    _noise,
    ("degradation",),
    ("time (s)", "departure (m or rad)"),
    headline=("z_position", "degradation"),
)
