"""What a drone meets in use: the ground, far targets, a user's limits, loads and tethers."""

import math

import numpy as np

from quadmimic.evaluation.scenarios import paths, robustness
from quadmimic.evaluation.scenarios.swarms import (
    Measures,
    Swarm,
    Trial,
    end_distance,
    on_its_foot,
    only_for,
    over_the_fleet,
    unless_failed,
)
from quadmimic.paths.limits import Limits
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.cable import Cable
from quadmimic.physics.plant import Plant
from quadmimic.simulation.flight import FlightRecord, resting_at

HEIGHT = 2.0  # m
# The ground scenario's timeline, in s.
TAKE_OFF, DESCENT, UNDER_FLOOR, ASIDE, IDLE, SECOND_TAKE_OFF, GROUND_SECONDS = 60.0, 65.0, 68.0, 70.0, 73.0, 76.0, 81.0
CLIMB, DEPTH, SIDESTEP = 1.0, 0.1, 0.2  # m

FAR, OUTWARD_SECONDS, RETURN_SECONDS = 1000.0, 10.0, 16.0  # m, s and s

LIMITS = {"usual": Limits(speed=2.0, tilt=0.35, body_rate=3.0), "tight": Limits(speed=1.0, tilt=0.2, body_rate=1.5)}
LIMITED_SECONDS, LIMITED_HEIGHT = 16.0, 6.0  # s and m
# The target's x, y, z and yaw from its start, in m and rad, from each time in s on.
JUMPS: dict[str, dict[float, tuple]] = {
    "far": {1.0: (FAR, 0, 0, 0), 6.0: (0, 0, 0, 0)},
    "five_metres": {1.0: (4, 3, 0, 0), 8.0: (4, 0, -4, 3)},
    "reversing": {1.0: (5, 0, 0, 0), 2.5: (-5, 0, 0, 0), 4.0: (0, 5, 3, 0), 5.5: (0, -1, 0, 0)},
    "position_jump": {},
}
POSITION_JUMP, POSITION_JUMP_TIME = 1.0, 2.0  # m and s

LOAD_SECONDS, SWUNG_AFTER = 16.0, 14.0  # s
CABLES = {"slung_0.5m": 0.5, "slung_1m": 1.0, "tether": 1.0}  # m
LOAD_SHARE, SPARE_THRUST = 0.25, 0.4  # of the drone's mass; but at most this share of its spare thrust
FIRST_SWING = math.radians(30)
TETHER_PULL, TETHER_CUT = 1.0, 7.0  # s
BEYOND_TETHER = (0.8, 0.0, 0.3)  # m: the target's move, which takes it half a metre out of reach


def _ground_trials(airframe: Airframe) -> list[Trial]:
    return [Trial(on_its_foot(airframe), "all")]


def _fly_from_the_ground(swarm: Swarm) -> Measures:
    rig, airframes = swarm.rig, swarm.airframes
    times, targets, standing = rig.times(GROUND_SECONDS), swarm.hover(GROUND_SECONDS, 0.0), airframes.body_height / 2
    targets[:, 2] = np.interp(times, (DESCENT, UNDER_FLOOR), (CLIMB, -DEPTH))[:, None]
    targets = paths.with_velocity(rig, targets)
    targets[times < TAKE_OFF, 2], targets[times >= SECOND_TAKE_OFF, 2] = standing, CLIMB
    targets[times >= ASIDE, 0] = SIDESTEP
    errors = swarm.noise(len(targets))
    errors[:, -3:] = swarm.rng.normal(0.0, robustness.GYRO_NOISE, errors[:, -3:].shape)
    robustness.add_drift(swarm.rng, errors, rig.rate)
    flights = swarm.fly(
        targets,
        sensor_errors=errors,
        position_age=swarm.rng.uniform(0, robustness.POSITION_AGE, len(swarm)),
        start_speeds=(np.zeros(len(swarm)),) * len(airframes.rotors),
    )
    landed = flights.commands[(times >= IDLE) & (times < SECOND_TAKE_OFF)]
    idle_thrust = np.square(landed / airframes.hover_rpm).mean(axis=(0, 1))
    return unless_failed(flights, tilt=flights.tilt.max(axis=0), idle_thrust=idle_thrust, end=end_distance(flights))


def _far_trials(airframe: Airframe) -> list[Trial]:
    return [Trial(airframe, "1km", bearing) for bearing in (0.0, 2.3)]  # rad: ahead, and askew


def _speed(flights: FlightRecord) -> np.ndarray:
    return np.linalg.norm(flights.state.velocity, axis=0)


def _fly_far(swarm: Swarm) -> Measures:
    seconds = OUTWARD_SECONDS + RETURN_SECONDS
    targets, outward = swarm.hover(seconds, HEIGHT), swarm.rig.times(seconds) < OUTWARD_SECONDS
    start = resting_at(*targets[0, :4])
    targets[outward, :2] = FAR * np.array([np.cos(swarm.variants), np.sin(swarm.variants)])
    flights = swarm.fly(targets, start)
    tilt, height_error, speed = (
        each[outward].max(axis=0) for each in (flights.tilt, np.abs(flights.errors[:, 2]), _speed(flights))
    )
    return unless_failed(flights, tilt=tilt, height_error=height_error, peak_speed=speed)


def _limited_trials(airframe: Airframe) -> list[Trial]:
    return [Trial(airframe, case) for case in JUMPS]


def _fly_limited(swarm: Swarm) -> Measures:
    times, targets = swarm.rig.times(LIMITED_SECONDS), swarm.hover(LIMITED_SECONDS, LIMITED_HEIGHT)
    start = resting_at(*targets[0, :4])
    for drone, trial in enumerate(swarm.trials):
        for time, jump in JUMPS[trial.case].items():
            targets[times >= time, :4, drone] = targets[0, :4, drone] + jump
    # The estimate is wrong from the start and then jumps to the truth, as when a position fix arrives.
    wrong_by, errors = POSITION_JUMP * (swarm.cases == "position_jump"), swarm.noise(len(targets))
    errors[times < POSITION_JUMP_TIME, 0] += wrong_by
    start[0] -= wrong_by

    def shares_of(limits: Limits) -> Measures:
        assert limits.speed and limits.tilt and limits.body_rate
        flights = swarm.told(limits=limits).fly(targets, start, Plant(swarm.airframes), sensor_errors=errors)
        return unless_failed(
            flights,
            tilt_share=np.radians(flights.tilt.max(axis=0)) / limits.tilt,
            speed_share=_speed(flights).max(axis=0) / limits.speed,
            rate_share=np.linalg.norm(flights.state.body_rates, axis=0).max(axis=0) / limits.body_rate,
        )

    flown = [shares_of(limits) for limits in LIMITS.values()]
    return {name: np.max([each[name] for each in flown], axis=0) for name in flown[0]}


def _load_trials(airframe: Airframe) -> list[Trial]:
    share = min(LOAD_SHARE, SPARE_THRUST * (airframe.thrust_to_weight - 1))
    return [Trial(airframe, case, (length, share * airframe.mass)) for case, length in CABLES.items()]


def _fly_loaded(swarm: Swarm) -> Measures:
    (length, mass), tethered = swarm.variants, swarm.cases == "tether"
    times, targets = swarm.rig.times(LOAD_SECONDS), swarm.hover(LOAD_SECONDS, HEIGHT)
    targets[times >= TETHER_PULL, :3] += np.outer(BEYOND_TETHER, tethered)
    angle, belly = np.where(tethered, 0.0, FIRST_SWING), swarm.airframes.body_height / 2
    cable = Cable(
        length,
        start=(length * np.sin(angle), 0 * angle, -length * np.cos(angle) - belly),
        inverse_mass=~tethered / mass,
        cut_time=np.where(tethered, TETHER_CUT, math.inf),
    )
    flights = swarm.fly(targets, plant=Plant(swarm.airframes, cable=cable))
    assert flights.cable_ends is not None
    x, y, z = flights.cable_ends[times >= SWUNG_AFTER].swapaxes(0, 1)
    counted = times[:, None] >= np.where(tethered, TETHER_CUT, SWUNG_AFTER)
    measures = unless_failed(
        flights,
        tilt=(flights.tilt * counted).max(axis=0),
        swing=np.degrees(np.arctan2(np.hypot(x, y), -z - belly)).max(axis=0),
        end=end_distance(flights),
    )
    return only_for(~tethered, measures, "swing")


ground = over_the_fleet(
    "ground",
    "On the ground",
    f"Through the field's estimator, on a foot as wide as its arms, a drone waits armed for {TAKE_OFF:g} s and climbs "
    f"to {CLIMB:g} m. It lands on a target {DEPTH:g} m under the floor, which then moves {SIDESTEP:g} m aside, waits, "
    "and takes off again.",
    _ground_trials,
    _fly_from_the_ground,
    ["all"],
    ("tilt", "idle_thrust", "end"),
)
far = over_the_fleet(
    "far",
    "Far target",
    f"The first {OUTWARD_SECONDS:g} s towards a level target {FAR / 1000:g} km away. The drone is then called back, "
    "and is lost unless it arrives.",
    _far_trials,
    _fly_far,
    ["1km"],
    ("tilt", "height_error", "peak_speed"),
)
limits = over_the_fleet(
    "limits",
    "Limits",
    f"Targets that are {FAR / 1000:g} km away, 5 m away or reversing, and a jump of {POSITION_JUMP:g} m in position. "
    "Each is flown under "
    + " and under ".join(f"{each.speed:g} m/s, {each.tilt:g} rad, {each.body_rate:g} rad/s" for each in LIMITS.values())
    + ".",
    _limited_trials,
    _fly_limited,
    JUMPS,
    ("tilt_share", "speed_share", "rate_share"),
)
load = over_the_fleet(
    "load",
    "Slung load and tether",
    f"An untold load of up to {LOAD_SHARE:.0%} of the drone's mass is let go {math.degrees(FIRST_SWING):.0f}° from the "
    f"vertical, and measured after {SWUNG_AFTER:g} s. A tether holds the drone half a metre short of its target for "
    f"{TETHER_CUT - TETHER_PULL:g} s, and tilt is measured once it is cut.",
    _load_trials,
    _fly_loaded,
    CABLES,
    ("tilt", "swing", "end"),
)
