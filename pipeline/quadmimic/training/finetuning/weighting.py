"""How much each term of the objective counts for each drone, given what it is doing."""

from typing import NamedTuple

import numpy as np

from quadmimic.maths import Number
from quadmimic.physics.airframe import GRAVITY
from quadmimic.training.finetuning.flights import Flight
from quadmimic.training.finetuning.ranges import Weighting
from quadmimic.training.finetuning.tasks import AXES, Kind, Task

AT_TARGET = 0.015  # m; a hover that starts further off must lean to get there
NO_FLOOR = -1e3  # m


class LossWeights(NamedTuple):
    """Over one segment. Every number is `[drones]`."""

    velocity_only: Number = 0.0  # 1 where only a velocity is asked for, and the target's position is the drone's own
    error_scale: Number = 1.0  # m or rad, by which errors are divided
    direction: tuple[Number, ...] = (0.0,) * AXES  # of the step
    error: Number = 1.0
    heading: Number = 1.0  # from 0 to 1, as the rotors are able to hold the heading
    effort: Number = 1.0
    hovering: Number = 0.0  # above 0 where there is no reason to rock
    at_rest: Number = 0.0  # 1 where there is no reason to move at all
    upright: Number = 1.0  # 1 where there is no reason to lean far
    level: Number = 1.0  # the cosine of the lean past which a hover is swaying
    slung: Number = 0.0  # 1 where a load swings beneath the drone
    lowest: Number = 0.0  # m: the height below which the drone is sinking
    fastest: Number = 0.0  # m/s: the speed, relative to the target, above which it is speeding


def loss_weights(
    weighting: Weighting, flight: Flight, step: np.ndarray, lowest: np.ndarray, tumbling: np.ndarray, frozen: np.ndarray
) -> LossWeights:
    """`step` is the size of the error at the segment's start, and `lowest` the least height of drone and target."""
    task, yaw_authority = flight.task, flight.aircraft.yaw_authority
    on_path, hovering, velocity_only = (task.kind == kind for kind in (Kind.PATH, Kind.HOVER, Kind.VELOCITY))
    held = task.setpoint_period > 0
    rough = held | (task.target_noise > 0)
    scale = np.select(
        [on_path, tumbling], [weighting.path_scale, weighting.step_scale[1]], np.clip(step, *weighting.step_scale)
    )
    # A long step takes long whatever the controller does, and would drown what it can do about short ones.
    by_size = np.clip(weighting.small_step / (step + 1e-9), weighting.far_step, 1.0)
    error = np.select([on_path, tumbling], [1.0, weighting.upset], by_size)
    uncertain = rough | velocity_only | flight.conditions.poorly_sensed
    error *= np.select([held, frozen, uncertain], [weighting.held_target, weighting.frozen, weighting.uncertain], 1.0)
    error *= np.where(flight.conditions.slung, weighting.slung, np.where(hovering & ~rough, weighting.hover, 1.0))
    aircraft = flight.aircraft
    wind = np.hypot(*aircraft.draws.wind) / (aircraft.airframe.mass * aircraft.draws.mass_factor * GRAVITY)
    disturbed = uncertain | flight.conditions.hampered | (step > AT_TARGET)
    return LossWeights(
        velocity_only,
        scale,
        task.direction,
        error,
        heading=yaw_authority / (yaw_authority + weighting.weak_yaw),
        effort=np.where(on_path, weighting.path_effort, np.sqrt(weighting.effort_scale / scale) * error),
        hovering=hovering * np.where(rough, weighting.rough_rocking, 1.0),
        at_rest=task.at_rest,
        upright=~on_path & ~tumbling,
        level=np.cos(np.arctan(wind) + np.where(disturbed, *weighting.sway[::-1])),
        slung=flight.conditions.slung * ~on_path,
        lowest=np.where(velocity_only, NO_FLOOR, lowest - np.where(tumbling, *weighting.sink[::-1])),
        fastest=np.where(tumbling, *weighting.speed[::-1]),
    )


def time_weights(weighting: Weighting, task: Task, times: np.ndarray) -> np.ndarray:
    """[steps, drones]: the time since the step, as in ITSE, up to a limit; −1 while the drone is held."""
    on_path = weighting.time_weight * np.minimum(times / weighting.joining, 1) ** 2
    weights = np.where(task.kind == Kind.PATH, on_path, np.minimum(times, weighting.time_weight))
    return np.where(times < 0, -1, weights)
