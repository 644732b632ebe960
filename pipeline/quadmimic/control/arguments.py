"""The arguments of a control call, checked and split into components, for one drone or a swarm."""

from collections.abc import Sequence
from itertools import accumulate, pairwise, starmap
from typing import Any, NoReturn

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.maths import ZERO

MAX_MAGNITUDE = 1e9  # of any input; far past any flight, and safe to square in single precision
LEAST_TURN = 1e-12  # of a quaternion's squared length
SIZES = {
    "cur_pos": 3, "cur_quat": 4, "cur_vel": 3, "cur_ang_vel": 3,
    "target_pos": 3, "target_rpy": 3, "target_vel": 3, "target_rpy_rates": 3, "target_acc": 3, "target_jerk": 3,
}  # fmt: skip
_PLACES = dict(zip(SIZES, starmap(slice, pairwise(accumulate(SIZES.values(), initial=0))), strict=True))
_WIDTH, _FOUR_ONES = sum(SIZES.values()), np.ones(4)


def checked_timestep(dt: Any) -> float:
    try:
        if 0 < (seconds := float(dt)) < MAX_MAGNITUDE:
            return seconds
    except TypeError, ValueError:
        pass
    raise QuadmimicError(f"control_timestep must be a positive number of seconds, not {dt!r}.")


def one_drone(given: tuple) -> Sequence | None:
    """The arguments as Python floats, if they are plainly one drone's and sound: ten times faster than NumPy."""
    if type(given[0]) is np.ndarray and given[0].ndim > 1:
        return None
    try:
        vectors = [tuple(each.tolist() if type(each) is np.ndarray else each) for each in given]
        (a, b, c), (x, y, z, w), (d, e, f), (g, h, i), (j, k, m), (n, o, p), (q, r, s), (t, u, v) = vectors[:8]
        (ax, ay, az), (jx, jy, jz) = vectors[8:]
        turn = x * x + y * y + z * z + w * w
        size = (
            a * a + b * b + c * c + d * d + e * e + f * f + g * g + h * h + i * i + j * j + k * k
            + m * m + n * n + o * o + p * p + q * q + r * r + s * s + t * t + u * u + v * v + turn
            + ax * ax + ay * ay + az * az + jx * jx + jy * jy + jz * jz
        )  # fmt: skip
    except TypeError, ValueError, OverflowError:
        return None
    return vectors if type(size) is float and size < MAX_MAGNITUDE**2 and turn > LEAST_TURN else None


def many_drones(given: tuple) -> tuple[Any, tuple]:
    """The swarm's shape and the arguments component by component, or the error that says what is wrong."""
    arrays = {
        name: as_array(name, each, SIZES[name]) for name, each in zip(SIZES, given, strict=True) if each is not ZERO
    }
    counts = {len(array) for array in arrays.values() if array.ndim == 2}
    if len(counts) > 1 or 0 in counts:
        raise QuadmimicError(f"The arguments' shapes give {sorted(counts)} drones; they must give one number.")
    swarm = tuple(counts)
    table = np.zeros((_WIDTH, *swarm))
    by_drone = table.T
    for name, array in arrays.items():
        by_drone[..., _PLACES[name]] = array
    # Products are far quicker than NumPy's reductions on so few numbers.
    if not np.vdot(table, table) < MAX_MAGNITUDE**2:
        for name in (name for name, array in arrays.items() if not np.abs(array).max() < MAX_MAGNITUDE):
            raise QuadmimicError(f"{name} holds NaN, infinity or a value past {MAX_MAGNITUDE:g}.")
    if np.count_nonzero(_FOUR_ONES.dot(np.square(table[_PLACES["cur_quat"]])) <= LEAST_TURN):
        raise QuadmimicError("cur_quat is a zero quaternion, which is no attitude. Level is (0, 0, 0, 1).")
    numbers = tuple(table if swarm else table.tolist())
    return swarm, tuple(map(numbers.__getitem__, _PLACES.values()))


def as_array(name: str, given: Any, size: int, other_size: int | None = None) -> np.ndarray:
    try:
        array = np.asarray(given, dtype=float)
    except TypeError, ValueError, OverflowError:
        _refuse_shape(name, size, "a ragged or non-numeric value")
    if array.ndim not in (1, 2) or array.shape[-1] not in (size, other_size):
        _refuse_shape(name, size, str(array.shape))
    return array


def _refuse_shape(name: str, size: int, found: str) -> NoReturn:
    raise QuadmimicError(f"{name} must have shape ({size},) or (drones, {size}), not {found}.")
