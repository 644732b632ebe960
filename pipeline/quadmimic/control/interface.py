"""gym-pybullet-drones' controller interface, for one drone or a swarm, with every argument checked."""

from abc import ABC, abstractmethod
from typing import Any, NoReturn, Protocol

import numpy as np
from numpy.typing import ArrayLike

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.conventions import Conventions
from quadmimic.maths import ARRAYS, FLOATS, ZERO, Maths, Rotors, subtract, wrap_angle
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.state import Reference, State

Output = tuple[np.ndarray, np.ndarray, Any]  # motor commands, position error and yaw error

MAX_MAGNITUDE = 1e9  # of any input; far past any flight, and safe to square in single precision
_SIZES = {
    "cur_pos": 3, "cur_quat": 4, "cur_vel": 3, "cur_ang_vel": 3,
    "target_pos": 3, "target_rpy": 3, "target_vel": 3, "target_rpy_rates": 3,
}  # fmt: skip


class AnyController(Protocol):
    """What we ask of a controller that we did not write."""

    def reset(self) -> None: ...

    def computeControlFromState(self, *args: Any, **kwargs: Any) -> Any: ...


class Controller(ABC):
    """Turns users' arrays into `State` and `Reference`, and subclasses turn those into rpm."""

    rate: int | None = None  # Hz, where the controller has a rate of its own

    def __init__(self, airframe: Airframe, conventions: Conventions | None) -> None:
        self.airframe = airframe
        self.conventions = conventions or Conventions()
        if len(self.conventions.motor_order) not in (0, len(airframe.rotors)):
            raise QuadmimicError(f"motor_order must name all {len(airframe.rotors)} rotors.")
        self.reset()

    def reset(self) -> None:
        """Forget the flight so far. Call it before another flight, or another number of drones."""
        self._swarm: tuple[int, ...] | None = None

    @abstractmethod
    def act(self, xp: Maths, dt: float, state: State, target: Reference) -> Rotors:
        """One unchecked step in our own conventions, on floats or on `[drones]` arrays."""

    def flies_swarms(self) -> bool:
        """Whether `act` is the whole controller, as it is unless a subclass changed the public methods."""
        return all(
            getattr(type(self), name) is getattr(Controller, name)
            for name in ("computeControl", "computeControlFromState")
        )

    def computeControl(
        self,
        control_timestep: float,
        cur_pos: ArrayLike,
        cur_quat: ArrayLike,
        cur_vel: ArrayLike,
        cur_ang_vel: ArrayLike,
        target_pos: ArrayLike,
        target_rpy: ArrayLike = ZERO,
        target_vel: ArrayLike = ZERO,
        target_rpy_rates: ArrayLike = ZERO,
    ) -> Output:
        """Motor commands, position error and yaw error. A leading axis on the arguments flies a swarm."""
        given = (cur_pos, cur_quat, cur_vel, cur_ang_vel, target_pos, target_rpy, target_vel, target_rpy_rates)
        return self._compute(control_timestep, given)

    def computeControlFromState(
        self,
        control_timestep: float,
        state: ArrayLike,
        target_pos: ArrayLike,
        target_rpy: ArrayLike = ZERO,
        target_vel: ArrayLike = ZERO,
        target_rpy_rates: ArrayLike = ZERO,
    ) -> Output:
        """The same from gym-pybullet-drones' 20 numbers: position, quaternion, rpy, velocity, spin, rpm."""
        row = _as_array("state", state, 16 + len(self.airframe.rotors))
        if row.ndim == 1:
            values = row.tolist()
            if not abs(sum(values)) < np.inf:
                raise QuadmimicError("state holds NaN or infinity.")
            parts: tuple = (values[0:3], values[3:7], values[10:13], values[13:16])
        else:
            parts = (row[:, 0:3], row[:, 3:7], row[:, 10:13], row[:, 13:16])
        return self._compute(control_timestep, (*parts, target_pos, target_rpy, target_vel, target_rpy_rates))

    def _compute(self, dt: float, given: tuple) -> Output:
        xp, swarm, vectors = FLOATS, (), _one_drone(given)
        if vectors is None:
            swarm, vectors = _many_drones(given)
            xp = ARRAYS if swarm else FLOATS
        if swarm != self._swarm and self._swarm is not None:
            raise QuadmimicError(
                f"This controller is flying a swarm of shape {self._swarm}, not {swarm}. Call reset() first."
            )
        position, quaternion, velocity, spin, target_position, angles, target_velocity, rates = vectors
        conventions = self.conventions
        state = conventions.state(xp, position, quaternion, velocity, spin)
        target = conventions.target(target_position, angles, target_velocity, rates)
        rpm = conventions.command(self.act(xp, _timestep(dt), state, target))
        self._swarm = swarm

        x, y, z, w = state.quaternion
        yaw_error = wrap_angle(xp, target.yaw - xp.arctan2(2 * (x * y + w * z), 1 - 2 * (y * y + z * z)))
        if conventions.z_axis == "down":
            yaw_error = -yaw_error
        return np.array(rpm).T, np.array(subtract(target_position, position)).T, yaw_error


def airframe_name(drone_model: Any) -> str:
    """The name in gym-pybullet-drones' `DroneModel`, or in a string."""
    return str(getattr(drone_model, "value", drone_model))


def _timestep(dt: Any) -> float:
    try:
        if 0 < (seconds := float(dt)) < MAX_MAGNITUDE:
            return seconds
    except (TypeError, ValueError):
        pass
    raise QuadmimicError(f"control_timestep must be a positive number of seconds, not {dt!r}.")


def _one_drone(given: tuple) -> list | None:
    """The arguments as Python floats, if they are plainly one drone's and sound: ten times faster than NumPy."""
    try:
        vectors = [each.tolist() if type(each) is np.ndarray else each for each in given]
        (a, b, c), (x, y, z, w), (d, e, f), (g, h, i), (j, k, m), (n, o, p), (q, r, s), (t, u, v) = vectors
        turn = x * x + y * y + z * z + w * w
        size = (
            a * a + b * b + c * c + d * d + e * e + f * f + g * g + h * h + i * i + j * j + k * k
            + m * m + n * n + o * o + p * p + q * q + r * r + s * s + t * t + u * u + v * v + turn
        )  # fmt: skip
    except (TypeError, ValueError, OverflowError):
        return None
    return vectors if type(size) is float and size < MAX_MAGNITUDE**2 and turn > 1e-12 else None


def _many_drones(given: tuple) -> tuple[Any, list]:
    """The swarm's shape and the arguments component by component, or the error that says what is wrong."""
    arrays = {name: _as_array(name, each, size) for (name, size), each in zip(_SIZES.items(), given, strict=True)}
    for name, array in arrays.items():
        if not np.abs(array).max(initial=0.0) < MAX_MAGNITUDE:
            raise QuadmimicError(f"{name} holds NaN, infinity or a value past {MAX_MAGNITUDE:g}.")
    if (np.square(arrays["cur_quat"]).sum(axis=-1) <= 1e-12).any():
        raise QuadmimicError("cur_quat is a zero quaternion, which is no attitude. Level is (0, 0, 0, 1).")
    counts = {len(array) for array in arrays.values() if array.ndim == 2}
    if len(counts) > 1 or 0 in counts:
        raise QuadmimicError(f"The arguments' shapes give {sorted(counts)} drones; they must give one number.")
    if not counts:
        return (), [array.tolist() for array in arrays.values()]
    swarm = (counts.pop(),)
    columns = (np.broadcast_to(array, (*swarm, array.shape[-1])).T for array in arrays.values())
    return swarm, [tuple(np.array(each, order="C")) for each in columns]


def _as_array(name: str, given: Any, size: int) -> np.ndarray:
    try:
        array = np.asarray(given, dtype=float)
    except (TypeError, ValueError, OverflowError):
        _refuse_shape(name, size, "a ragged or non-numeric value")
    if array.ndim not in (1, 2) or array.shape[-1] != size:
        _refuse_shape(name, size, str(array.shape))
    return array


def _refuse_shape(name: str, size: int, found: str) -> NoReturn:
    raise QuadmimicError(f"{name} must have shape ({size},) or (drones, {size}), not {found}.")
