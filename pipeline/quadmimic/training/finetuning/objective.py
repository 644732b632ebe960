"""What fine-tuning minimises: named terms, each a mean over the steps and drones of a segment."""

from typing import Any

from quadmimic.maths import wrap_angle
from quadmimic.maths.tensors import TENSORS, tf
from quadmimic.physics.rotations import frame
from quadmimic.physics.state import State
from quadmimic.training.finetuning.episodes import Segment
from quadmimic.training.finetuning.settings import Objective


def _soft_abs(value: Any, knee: float) -> Any:
    """Quadratic within the knee and linear beyond it."""
    return tf.sqrt(value * value + knee * knee) - knee


def terms(weights: Objective, segment: Segment, states: Any, commands: Any) -> dict[str, Any]:
    """The weighted terms, from `states` [steps, 13, drones] and `commands` [steps, rotors, drones].

    Commands are fractions of hover speed, less 1.
    """
    state = State.of(tf.unstack(states, axis=1))
    forward, _, up = frame(state.quaternion)
    # Heading means little to a drone on its side, and its gradient there is unbounded.
    upright = tf.stop_gradient(tf.clip_by_value(2 * up[2] - 0.4, 0.0, 1.0))
    yaw = tf.atan2(forward[1], tf.where(upright > 0, forward[0], 1.0))
    yaw_error = upright * wrap_angle(TENSORS, segment.targets[:, 3] - yaw)
    errors = tf.concat([segment.targets[:, :3] - states[:, :3], yaw_error[:, None]], axis=1) / segment.error_scale

    # The stepped axis sets the weight of the whole flight, so that coupling into others is never cheap.
    emphasis = 1.0 + tf.reduce_sum((tf.constant(weights.axes)[:, None] - 1.0) * segment.direction**2, axis=0)
    emphasis *= segment.importance
    size = tf.sqrt(tf.reduce_sum(errors * errors, axis=1) + 1e-12)
    past = tf.nn.relu(-tf.reduce_sum(errors * segment.direction, axis=1))
    speed = tf.sqrt(tf.reduce_sum(tf.square(states[:, 7:10] - segment.targets[:, 4:]), axis=1) + 1e-12)
    per_step = {
        "error": emphasis * segment.time_weights * 2 * _soft_abs(size, 1.0),
        "settling": emphasis * segment.time_weights * _soft_abs(size, 0.005),
        "overshoot": emphasis * _soft_abs(past, 0.001),
        "effort": segment.effort_weight * tf.reduce_mean(_soft_abs(commands, 0.002), axis=1),
        "smoothness": tf.reduce_mean(tf.square(commands[1:] - commands[:-1]), axis=1),
        "tilt": tf.nn.relu(0.5 - up[2]),
        "sinking": _soft_abs(tf.nn.relu(segment.lowest - state.position[2]), 0.3),
        "speeding": _soft_abs(tf.nn.relu(speed - segment.fastest), 0.3),
    }
    return {name: getattr(weights, name) * tf.reduce_mean(values) for name, values in per_step.items()}
