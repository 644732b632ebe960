"""TensorFlow's side of `Maths`. Importing this costs seconds, so only code that trains does."""

import os
from collections.abc import Callable, Sequence
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # XLA does the work, and this only prints a notice
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # several workers share one GPU
os.environ["KERAS_BACKEND"] = "tensorflow"

import keras
import tensorflow as tf

from quadmimic.maths import Maths
from quadmimic.maths.rows import Algebra

__all__ = ["TENSORS", "as_tensors", "assign", "compiled", "keras", "tf", "values_of"]

tf.get_logger().setLevel("ERROR")


def _while_loop[Carried](times: int, advance: Callable[[Carried], Carried], carried: Carried) -> Carried:
    # XLA runs a loop of physics steps ten times faster than the same steps unrolled.
    return tf.while_loop(lambda _: True, lambda x: (advance(x),), (carried,), maximum_iterations=times)[0]


def _stack(numbers: Sequence[Any]) -> Any:
    shape = next(each.shape for each in numbers if tf.is_tensor(each) and each.shape.rank)
    return tf.stack([tf.broadcast_to(tf.cast(each, tf.float32), shape) for each in numbers], axis=-1)


TENSORS = Maths(
    tf.sqrt, tf.sin, tf.cos, tf.exp, tf.math.log, tf.floor, tf.atan2, tf.minimum, tf.maximum, tf.where,
    rows=Algebra(
        tf.matmul, lambda parts: tf.concat(list(parts), axis=-1), tf.tanh, tf.exp, tf.maximum,
        unstack=lambda rows: tf.unstack(rows, axis=-1), stack=_stack,
    ),
    repeat=_while_loop,
)  # fmt: skip


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with XLA. Our loops are explicit, so AutoGraph would only cost time."""
    return tf.function(function, jit_compile=True, autograph=False)


def as_tensors(structure: Any, batch: int) -> Any:
    """Every number of a nested record as a float32 `[batch]` tensor, as loops need them."""
    return tf.nest.map_structure(lambda x: tf.broadcast_to(tf.cast(x, tf.float32), [batch]), structure)


def values_of(variables: Sequence[Any]) -> list:
    return [variable.numpy() for variable in variables]


def assign(variables: Sequence[Any], values: Sequence[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
