"""The arguments of a control call, checked and split into components, for one drone or a swarm."""

from collections.abc import Sequence
from itertools import accumulate, pairwise, starmap
from typing import Any, NoReturn

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.maths import ZERO
from quadmimic.physics.state import Reference, State

MAX_MAGNITUDE = 1e9  # of any input; far past any flight, and safe to square in single precision
LEAST_NORM = 1e-12  # of a quaternion, squared
SIZES = {
    "cur_pos": 3, "cur_quat": 4, "cur_vel": 3, "cur_ang_vel": 3,
    "target_pos": 3, "target_rpy": 3, "target_vel": 3, "target_rpy_rates": 3, "target_acc": 3, "target_jerk": 3,
}  # fmt: skip
# The fields of the records that give each of those.
FIELDS = (
    "state.position", "state.quaternion", "state.velocity", "state.body_rates", "reference.position", "reference.yaw",
    "reference.velocity", "reference.tilt_rates or yaw_rate", "reference.acceleration", "reference.jerk",
)  # fmt: skip
_PLACES = tuple(starmap(slice, pairwise(accumulate(SIZES.values(), initial=0))))
_QUATERNION = list(SIZES).index("cur_quat")
_WIDTH, _FOUR_ONES = sum(SIZES.values()), np.ones(4)


def checked_timestep(dt: Any, name: str = "control_timestep") -> float:
    try:
        if 0 < (seconds := float(dt)) < MAX_MAGNITUDE:
            return seconds
    except TypeError, ValueError:
        pass
    raise QuadmimicError(f"{name} must be a positive number of seconds, not {dt!r}.")


def one_drone(given: tuple) -> Sequence | None:
    """The arguments as Python floats, if they are one drone's and valid. This is ten times faster than NumPy."""
    if type(given[0]) is np.ndarray and given[0].ndim > 1:
        return None
    try:
        vectors = [tuple(each.tolist() if type(each) is np.ndarray else each) for each in given]
        (a, b, c), (x, y, z, w), (d, e, f), (g, h, i), (j, k, m), (n, o, p), (q, r, s), (t, u, v) = vectors[:8]
        (ax, ay, az), (jx, jy, jz) = vectors[8:]
        norm = x * x + y * y + z * z + w * w
        size = (
            a * a + b * b + c * c + d * d + e * e + f * f + g * g + h * h + i * i + j * j + k * k
            + m * m + n * n + o * o + p * p + q * q + r * r + s * s + t * t + u * u + v * v + norm
            + ax * ax + ay * ay + az * az + jx * jx + jy * jy + jz * jz
        )  # fmt: skip
    except TypeError, ValueError, OverflowError:
        return None
    return vectors if type(size) is float and size < MAX_MAGNITUDE**2 and norm > LEAST_NORM else None


def many_drones(given: tuple, names: Sequence[str] = tuple(SIZES)) -> tuple[Any, Sequence]:
    """The swarm's shape and the arguments component by component, or the error that says what is wrong."""
    described = zip(given, names, SIZES.values(), _PLACES, strict=True)
    arrays = [(name, place, as_array(name, each, size)) for each, name, size, place in described if each is not ZERO]
    counts = {len(array) for _, _, array in arrays if array.ndim == 2}
    if len(counts) > 1 or 0 in counts:
        raise QuadmimicError(f"The arguments' shapes give {sorted(counts)} drones; they must give one number.")
    swarm = tuple(counts)
    table = np.zeros((_WIDTH, *swarm))
    by_drone = table.T
    for _, place, array in arrays:
        by_drone[..., place] = array
    # On so few numbers, a product is far quicker than one of NumPy's reductions.
    if not np.vdot(table, table) < MAX_MAGNITUDE**2:
        for name in (name for name, _, array in arrays if not np.abs(array).max() < MAX_MAGNITUDE):
            raise QuadmimicError(f"{name} holds NaN, infinity or a value past {MAX_MAGNITUDE:g}.")
    if np.count_nonzero(_FOUR_ONES.dot(np.square(table[_PLACES[_QUATERNION]])) <= LEAST_NORM):
        raise QuadmimicError(f"{names[_QUATERNION]} is a zero quaternion, which is no attitude. Level is (0, 0, 0, 1).")
    numbers = tuple(table if swarm else table.tolist())
    return swarm, tuple(map(numbers.__getitem__, _PLACES))


def from_records(state: State, reference: Reference) -> tuple[Any, Sequence]:
    """As `many_drones`, from the records. Their fields are checked as the arguments in `SIZES` are."""
    for name, record, kind in (("state", state, State), ("reference", reference, Reference)):
        if not isinstance(record, kind):
            raise QuadmimicError(
                f"{name} must be a quadmimic.{kind.__name__}, such as {kind.__name__}(position=(0, 0, 1)), "
                f"not a {type(record).__name__}."
            )
    position, yaw, velocity, tilt_rates, yaw_rate, acceleration, jerk = reference
    if type(tilt_rates) is not tuple:
        tilt_rates = tuple(as_array("reference.tilt_rates", tilt_rates, 2).T)
    given = (*state, position, (0.0, 0.0, yaw), velocity, (*tilt_rates, yaw_rate), acceleration, jerk)
    if vectors := one_drone(given):
        return (), vectors
    return many_drones(tuple(map(_drones_first, FIELDS, given, strict=True)), FIELDS)


def _drones_first(name: str, given: Any) -> Any:
    """In a record, a tuple of arrays holds a vector's components, each with a number for every drone."""
    if type(given) is not tuple or given is ZERO or all(isinstance(each, tuple | list) for each in given):
        return given
    try:
        components = np.array(np.broadcast_arrays(*given), float)
        if components.ndim <= 2:
            return components.T
    except TypeError, ValueError, OverflowError:
        pass
    raise QuadmimicError(f"{name} must hold numbers: one for each component, or one for each drone.")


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
