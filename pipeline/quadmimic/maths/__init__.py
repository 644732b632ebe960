"""The arithmetic that dynamics, controllers and features are written over.

A `Number` is a float, a `[batch]` array, a tensor or a traced symbol, and a vector is a tuple of them.
The same lines therefore fly one drone without NumPy's overhead, a swarm, a gradient, or become C.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from quadmimic.maths.rows import MANY_ROWS, ONE_ROW, Algebra

Number = Any
Vector = tuple[Number, Number, Number]
Rotors = tuple[Number, ...]  # one value a rotor

ZERO: Vector = (0.0, 0.0, 0.0)


def _loop[Carried](times: int, advance: Callable[[Carried], Carried], carried: Carried) -> Carried:
    for _ in range(times):
        carried = advance(carried)
    return carried


@dataclass(frozen=True, slots=True)
class Maths:
    """The functions that Python has no operator for, for one kind of `Number`."""

    sqrt: Callable[..., Number]
    sin: Callable[..., Number]
    cos: Callable[..., Number]
    exp: Callable[..., Number]
    log: Callable[..., Number]
    floor: Callable[..., Number]
    arctan2: Callable[..., Number]
    minimum: Callable[..., Number]
    maximum: Callable[..., Number]
    where: Callable[..., Number]
    rows: Algebra
    repeat: Callable[..., Any] = _loop  # (times, advance, carried) -> carried
    stop_gradient: Callable[[Number], Number] = lambda value: value  # what is learnt in flight is no path for training

    def clip(self, value: Number, low: Number, high: Number) -> Number:
        return self.minimum(self.maximum(value, low), high)


FLOATS = Maths(
    math.sqrt, math.sin, math.cos, math.exp, math.log, math.floor, math.atan2, min, max,
    where=lambda condition, yes, no: yes if condition else no, rows=ONE_ROW,
)  # fmt: skip
ARRAYS = Maths(
    np.sqrt, np.sin, np.cos, np.exp, np.log, np.floor, np.arctan2, np.minimum, np.maximum, np.where, MANY_ROWS
)


def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def multiply(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


def scale(a: Vector, factor: Number) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


def dot(a: Vector, b: Vector) -> Number:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def weighted_sum(weights: Sequence[Number], values: Sequence[Number]) -> Number:
    return reduce(operator.add, map(operator.mul, weights, values, strict=True))


def choose(xp: Maths, condition: Number, yes: Sequence[Number], no: Sequence[Number]) -> Any:
    """`where` over two vectors."""
    return tuple(xp.where(condition, *pair) for pair in zip(yes, no, strict=True))


def clamp(xp: Maths, values: Sequence[Number], limits: Sequence[Number]) -> Any:
    """Each value within ± its limit."""
    return tuple(xp.clip(value, -limit, limit) for value, limit in zip(values, limits, strict=True))


def approach(xp: Maths, rate: Number, dt: Number) -> Number:
    """The share of the way that a first-order response of `rate` (1/s) covers in `dt`."""
    return 1.0 - xp.exp(-rate * dt)


def is_zero(value: Number) -> bool:
    """Whether it is the constant 0, so that its work can be left out. A tensor or a symbol never is."""
    return isinstance(value, float | int | np.ndarray) and not np.any(value)


def length(xp: Maths, a: Vector) -> Number:
    return xp.sqrt(dot(a, a) + 1e-20)  # the offset keeps the gradient finite at zero


def limit_length(xp: Maths, error: Vector, limit: Number) -> Vector:
    """Shorten an error to `limit`, so that a far target looks like a near one in its direction."""
    return scale(error, limit / xp.sqrt(xp.maximum(dot(error, error), limit * limit)))


def wrap_angle(xp: Maths, angle: Number) -> Number:
    """The same angle within [−π, π)."""
    return angle - math.tau * xp.floor(angle / math.tau + 0.5)
