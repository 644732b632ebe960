"""Awkward targets and late commands, under which a good controller hardly leans."""

import numpy as np

from quadmimic.evaluation.scenario import Outcome, Rig, Scenario, score_cases, until_failure
from quadmimic.physics.plant import Plant
from quadmimic.physics.state import REFERENCE_COLUMNS, Reference
from quadmimic.simulation.flight import resting_at

CASES = ("noise_1mm", "noise_2mm", "delay", "spin", "under_floor", "held_setpoints")
SECONDS = 8.0
DELAY = 0.042  # s
SPIN = 6.0  # rad/s
SETPOINT_RATE, CIRCLE_RADIUS, CIRCLE_RATE = 10, 0.5, 1.0  # Hz, m and rad/s


def _calm(rig: Rig) -> Outcome:
    times, drone = rig.times(SECONDS), {case: index for index, case in enumerate(CASES)}
    targets = np.zeros((len(times), len(REFERENCE_COLUMNS), len(CASES)))
    wanted = Reference.of(targets.swapaxes(0, 1))  # views, each [steps, drones]
    x, y, z = wanted.position
    z[:] = 1.0
    noise = rig.rng().standard_normal((3, len(times)))
    for case, size in (("noise_1mm", 1e-3), ("noise_2mm", 2e-3)):
        for position, velocity, errors in zip(wanted.position, wanted.velocity, size * noise, strict=True):
            position[:, drone[case]] += errors
            velocity[1:, drone[case]] = np.diff(errors) * rig.rate
    x[:, [drone["delay"], drone["spin"]]] = 0.05  # a nudge, as a perfect hover would never show an instability
    wanted.yaw_rate[:, drone["spin"]] = SPIN * np.minimum(times / 2, 1)
    wanted.yaw[:, drone["spin"]] = np.cumsum(wanted.yaw_rate[:, drone["spin"]]) / rig.rate
    z[:, drone["under_floor"]] = np.maximum(1.0 - 0.5 * times, -0.5)
    angle = CIRCLE_RATE * np.floor(times * SETPOINT_RATE) / SETPOINT_RATE
    x[:, -1], y[:, -1] = CIRCLE_RADIUS * np.sin(angle), CIRCLE_RADIUS * (1 - np.cos(angle))

    delay = np.where(np.array(CASES) == "delay", round(DELAY * rig.rate), 0)
    plant = Plant(rig.airframe, delay=delay, max_delay=int(delay.max()))
    flights = rig.fly(targets, resting_at(np.zeros(len(CASES)), 0.0, 1.0, 0.0), plant)
    tilt = flights.tilt
    scores = score_cases(flights, CASES, lambda index: {"largest_tilt": float(tilt[:, index].max())})
    if all("largest_tilt" in each for each in scores.values()):
        scores["all"] = {"largest_tilt": float(tilt.max())}
    else:
        scores["all"] = {flag: max(each[flag] for each in scores.values()) for flag in ("crashed", "lost")}
    return Outcome(
        scores, {case: until_failure(flights, index, times, tilt[:, index]) for case, index in drone.items()}
    )


calm = Scenario(
    "calm",
    "Calm",
    "The largest tilt with: a target velocity differenced from a position with 1 or 2 mm of noise; commands "
    f"{1000 * DELAY:g} ms late; a steady yaw of {SPIN:g} rad/s; a target that sinks under the floor; and a circle at "
    f"{CIRCLE_RADIUS * CIRCLE_RATE:g} m/s whose setpoints are held at {SETPOINT_RATE} Hz.",
    _calm,
    ("largest_tilt",),
    ("time (s)", "tilt (°)"),
    headline=("all", "largest_tilt"),
)
