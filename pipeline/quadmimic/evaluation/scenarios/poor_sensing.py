"""Hovering on a state that is frozen, late, noisy or measured off centre."""

import numpy as np

from quadmimic.evaluation.scenarios.swarms import Measures, Swarm, Trial, end_distance, over_the_fleet, unless_failed
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.plant import Plant
from quadmimic.simulation.flight import FlightRecord, resting_at

SECONDS, SETTLED_AFTER = 8.0, 4.0  # s
HEIGHT, ROOM_TO_FALL = 2.0, 10.0  # m
NUDGE = 0.05  # m from the target at the start, as an undisturbed hover may never show an instability
DRAWS = 3  # of the noise, for each airframe and case
FREEZE_START, FREEZE_SECONDS = 3.0, 0.5
POSITION_RATE = 10  # Hz
# Whether position, velocity, and attitude with rates freeze.
FREEZES = {"whole_state": (1, 1, 1), "position_and_velocity": (1, 1, 0), "positions_at_10Hz": (0, 0, 0)}
DELAYS = (20, 42, 60, 80)  # ms
LATE_CASES = [f"{kind}_{delay}ms" for kind in ("commands", "state", "without_lag") for delay in DELAYS]
GYRO_NOISE = 0.2  # rad/s
GREATEST_OFFSET = 0.1  # m, or half an arm
OFFSET_CASES = ("below", "above", "any_direction")


def _steps(swarm: Swarm, seconds: float) -> np.ndarray:
    """[steps, 3, drones]: a `Course.sample_steps` in which every sample is fresh."""
    return np.tile(np.arange(len(swarm.rig.times(seconds)))[:, None, None], (1, 3, len(swarm)))


def _nudged(targets: np.ndarray) -> np.ndarray:
    x, y, z, yaw = targets[0, :4]
    return resting_at(x - NUDGE, y, z, yaw)


def _tilts(flights: FlightRecord) -> Measures:
    tilt = flights.tilt
    return unless_failed(flights, settled_tilt=tilt[flights.times >= SETTLED_AFTER].max(axis=0), tilt=tilt.max(axis=0))


def _frozen_trials(airframe: Airframe) -> list[Trial]:
    return [Trial(airframe, case, parts) for case, parts in FREEZES.items()] * DRAWS


def _fly_frozen(swarm: Swarm) -> Measures:
    rate, samples, freezes = swarm.rig.rate, _steps(swarm, SECONDS), swarm.variants.astype(bool)
    first = round(FREEZE_START * rate)
    samples[first : first + round(FREEZE_SECONDS * rate) + 1, freezes] = first
    slow = ~freezes.any(axis=0)
    samples[:, 0, slow] -= samples[:, 0, slow] % (rate // POSITION_RATE)
    flights = swarm.fly(swarm.hover(SECONDS, HEIGHT), sample_steps=samples)
    tilt, stray = flights.tilt.max(axis=0), flights.distance.max(axis=0)
    return unless_failed(flights, tilt=tilt, stray=stray, end=end_distance(flights))


def _late_trials(airframe: Airframe) -> list[Trial]:
    return [
        Trial(airframe, f"{kind if airframe.motor_lag else 'without_lag'}_{delay}ms", (delay, kind == "state"))
        for kind in ("commands", "state")
        for delay in DELAYS
    ]


def _fly_late(swarm: Swarm) -> Measures:
    milliseconds, of_state = swarm.variants
    delay, targets = np.rint(milliseconds / 1000 * swarm.rig.rate).astype(int), swarm.hover(SECONDS, ROOM_TO_FALL)
    plant = Plant(swarm.airframes, delay=delay * (1 - of_state), max_delay=int(delay.max()))
    samples = np.maximum(_steps(swarm, SECONDS) - delay * of_state, 0)
    return _tilts(swarm.fly(targets, _nudged(targets), plant=plant, sample_steps=samples))


def _vibration_trials(airframe: Airframe) -> list[Trial]:
    return [Trial(airframe, "gyro")] * DRAWS


def _fly_vibrating(swarm: Swarm) -> Measures:
    targets = swarm.hover(SECONDS, HEIGHT)
    errors = swarm.noise(len(targets))
    errors[:, -3:] = swarm.rng.normal(0.0, GYRO_NOISE, errors[:, -3:].shape)
    flights = swarm.fly(targets, sensor_errors=errors)
    return unless_failed(flights, tilt=flights.tilt.max(axis=0), end=end_distance(flights))


def _offset_trials(airframe: Airframe) -> list[Trial]:
    distance = min(GREATEST_OFFSET, airframe.arm_length / 2)
    return [Trial(airframe, case, distance) for case in OFFSET_CASES for _ in range(DRAWS)]


def _fly_offset(swarm: Swarm) -> Measures:
    direction, targets = swarm.rng.standard_normal((3, len(swarm))), swarm.hover(SECONDS, HEIGHT)
    direction[:, swarm.cases == "below"], direction[:, swarm.cases == "above"] = [[0], [0], [-1]], [[0], [0], [1]]
    offset = swarm.variants * direction / np.linalg.norm(direction, axis=0)
    start = _nudged(targets)
    start[:3] -= offset
    return _tilts(swarm.fly(targets, start, sensor_offset=tuple(offset)))


frozen = over_the_fleet(
    "frozen",
    "Frozen state",
    f"In a hover at {HEIGHT:g} m, the whole state, or position and velocity alone, repeats for {FREEZE_SECONDS:g} s. "
    f"In the last case, positions come at {POSITION_RATE} Hz throughout.",
    _frozen_trials,
    _fly_frozen,
    FREEZES,
    ("tilt", "stray", "end"),
)
late = over_the_fleet(
    "late",
    "Late state or commands",
    f"A hover at {ROOM_TO_FALL:g} m that starts {NUDGE:g} m off, with the commands or the state late throughout, to "
    "the nearest step. Airframes whose motors have no lag are in rows of their own.",
    _late_trials,
    _fly_late,
    LATE_CASES,
    ("settled_tilt", "tilt"),
)
vibration = over_the_fleet(
    "vibration",
    "Vibration",
    f"A hover with {GYRO_NOISE:g} rad/s of white noise on the gyro.",
    _vibration_trials,
    _fly_vibrating,
    ["gyro"],
    ("tilt", "end"),
)
offset = over_the_fleet(
    "offset",
    "Sensor offset",
    f"A hover that starts {NUDGE:g} m off. Position and velocity are measured {GREATEST_OFFSET:g} m from the centre of "
    "mass, or half an arm if that is less, and the controller is not told.",
    _offset_trials,
    _fly_offset,
    OFFSET_CASES,
    ("settled_tilt", "tilt"),
)
