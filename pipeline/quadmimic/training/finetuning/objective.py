"""What fine-tuning minimises: named terms, each a mean over the steps of a segment, for every drone."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from quadmimic.maths import length, subtract, wrap_angle
from quadmimic.maths.tensors import TENSORS, tf
from quadmimic.physics.rotations import frame
from quadmimic.physics.state import Reference, State
from quadmimic.training.finetuning.settings import Objective
from quadmimic.training.finetuning.weighting import LossWeights

KNEE = 0.25  # a drone's loss counts by its logarithm above this, so that hard flights do not drown the rest
UPRIGHT = 0.5  # the cosine of a lean of 60°
SWING_FLOOR = 0.02  # rad, below which a load's swing counts less
HEADING_FADE = (0.2, 0.7)  # cosines of the lean at which the heading's error counts for nothing, and in full
LEAST_WEIGHT = 0.1  # of the heading where the rotors can hardly hold it, and of tilt where a drone must lean far
RATE_FLOOR = 0.02  # rad/s, which keeps the gradient of the rates' length smooth at zero


class Flown(NamedTuple):
    """A segment of flight, as a user's loss term sees it. Every number is a `[steps, drones]` tensor."""

    state: State
    reference: Reference  # position, yaw and velocity
    speeds: tuple[Any, ...]  # each rotor's command, over hover speed


Term = Callable[[Flown], Any]  # to a tensor whose last axis is the drones


def _soft_abs(value: Any, knee: float) -> Any:
    """Quadratic within the knee and linear beyond it."""
    return tf.sqrt(value * value + knee * knee) - knee


def terms(objective: Objective, weights: LossWeights, time_weights: Any, flown: Flown, swing: Any) -> dict[str, Any]:
    """The weighted terms, each `[drones]`. The number given to `_soft_abs` is the size below which a term fades."""
    state, goal = flown.state, flown.reference
    forward, _, up = frame(state.quaternion)
    # Heading means little to a drone on its side, and its gradient there is unbounded.
    upright = tf.stop_gradient(tf.clip_by_value((up[2] - HEADING_FADE[0]) / np.ptp(HEADING_FADE), 0.0, 1.0))
    yaw_error = upright * wrap_angle(TENSORS, goal.yaw - tf.atan2(forward[1], tf.where(upright > 0, forward[0], 1.0)))
    velocity_error, position_error = subtract(goal.velocity, state.velocity), subtract(goal.position, state.position)
    linear = tf.where(weights.velocity_only > 0, tf.stack(velocity_error), tf.stack(position_error))
    direction, axes = tf.stack(weights.direction)[:, None], tf.constant(objective.axes)[:, None, None]
    # A radian of yaw matters less than a metre, unless yaw is what stepped.
    yaw_error *= objective.heading + (1.0 - objective.heading) * direction[3] ** 2
    yaw_error *= LEAST_WEIGHT + (1.0 - LEAST_WEIGHT) * weights.heading
    errors = tf.concat([linear, yaw_error[None]], axis=0) / weights.error_scale

    # The stepped axis sets the weight of the whole flight, so that coupling into others is never cheap.
    emphasis = weights.error * (1.0 + tf.reduce_sum((axes - 1.0) * direction**2, axis=0))
    size = tf.sqrt(tf.reduce_sum(errors * errors, axis=0) + 1e-12)
    past = tf.nn.relu(-tf.reduce_sum(errors * direction, axis=0))
    changes = tf.stack(flown.speeds) - 1.0
    jumps = tf.pad(changes[:, 1:] - changes[:, :-1], [[0, 0], [1, 0], [0, 0]])
    per_step = {
        "error": emphasis * time_weights * 2 * _soft_abs(size, 1.0),
        "settling": emphasis * time_weights * _soft_abs(size, 0.002),
        "overshoot": emphasis * _soft_abs(past, 0.001),
        "effort": weights.effort * tf.reduce_mean(_soft_abs(changes, 0.002), axis=0),
        "smoothness": tf.reduce_mean(_soft_abs(jumps, 0.005), axis=0),
        "rocking": weights.hovering * time_weights * length(TENSORS, (*state.body_rates[:2], RATE_FLOOR)),
        "stirring": weights.at_rest * _soft_abs(length(TENSORS, state.body_rates), 0.1),
        "swaying": tf.sign(weights.hovering) * _soft_abs(tf.nn.relu(weights.level - up[2]), 0.002),
        "swinging": weights.slung * (tf.sqrt(swing + SWING_FLOOR**2) - SWING_FLOOR),
        "tilt": (LEAST_WEIGHT + weights.upright) * tf.nn.relu(UPRIGHT - up[2]),
        "sinking": _soft_abs(tf.nn.relu(weights.lowest - state.position[2]), 0.3),
        "speeding": _soft_abs(tf.nn.relu(length(TENSORS, velocity_error) - weights.fastest), 0.3),
    }
    free = tf.cast(time_weights >= 0, tf.float32)
    return {name: getattr(objective, name) * tf.reduce_mean(free * each, axis=0) for name, each in per_step.items()}


def own_terms(functions: dict[str, Term], flown: Flown) -> dict[str, Any]:
    """A user's terms, each `[drones]`."""
    drones = flown.speeds[0].shape[-1]
    return {name: tf.reduce_mean(tf.reshape(term(flown), [-1, drones]), axis=0) for name, term in functions.items()}


def total(each_drone: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The loss of the batch, and each term's share of it."""
    losses = tf.add_n(list(each_drone.values()))
    softened = KNEE * tf.math.asinh(losses / KNEE)
    shrink = tf.stop_gradient(tf.math.divide_no_nan(softened, losses))
    return tf.reduce_mean(softened), {name: tf.reduce_mean(shrink * each) for name, each in each_drone.items()}
