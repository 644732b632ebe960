"""What a multirotor is made of, alone and in a batch."""

import math
from collections.abc import Sequence
from dataclasses import MISSING, dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, locate, option, read_toml
from quadmimic.maths import Number, Rotors, Vector
from quadmimic.maths.tracing import map_leaves
from quadmimic.physics.urdf import read_urdf

GRAVITY = 9.8  # m/s²
MIN_PHYSICS_RATE = 240  # Hz
UNSTATED_LAG = 0.03  # s, that any real drone may have on top of its file's
SQUARE_LAW = (0.0, 0.0, 1.0)  # the thrust curve of a rotor whose speed follows its throttle
UPSTREAM_NAMES = {"racer": "aviary_racer"}  # our own `racer` is another drone
SHIPPED_AIRFRAMES = Path(__file__).parent / "airframes"


def substeps(control_rate: float) -> int:
    """Physics steps in one control step."""
    return math.ceil(MIN_PHYSICS_RATE / control_rate)


@dataclass(frozen=True)
class Uncertainty(Settings):
    """How far the real drone may be from its airframe, either way. Fine-tuning draws from this."""

    thrust: float = option(0.0, "fraction of thrust per unit mass", high=0.9)
    torque: float = option(0.0, "fraction of torque per unit inertia", high=0.9)
    motor_lag: float = option(0.0, "s", high=1)
    drag: float = option(0.0, "fraction", high=1)


@dataclass(frozen=True)
class Airframe(Settings):
    mass: float = option(MISSING, "kg", 1e-3, 1e3)
    inertia: tuple[float, float, float] = option(MISSING, "kg·m², about body x, y and z", 1e-9, 1e4)
    rotors: tuple[tuple[float, float], ...] = option(MISSING, "m, body x and y of each", -10, 10)
    spins: tuple[int, ...] = option(
        MISSING, "sign of each rotor's torque about body z: 1 turns clockwise, seen from above", -1, 1
    )
    thrust_coefficient: float = option(MISSING, "N/rpm²", 1e-14, 1)
    torque_coefficient: float = option(MISSING, "N·m/rpm²", 0, 1)
    max_rpm: float = option(MISSING, "rpm", 1, 1e6)
    name: str = option("custom", "what `drone_model` must say")
    motor_lag: float = option(0.0, "s, first-order, on rotor speed", high=1)
    linear_drag: tuple[float, float, float] = option((0.0, 0.0, 0.0), "1/s, body axes, always on", high=10)
    rotor_drag: tuple[float, float, float] = option((0.0, 0.0, 0.0), "N per m/s and rad/s of rotor", high=1)
    rotor_radius: float = option(0.0, "m, for ground effect and downwash", high=5)
    body_radius: float = option(0.06, "m, of the collision cylinder", 1e-3, 10)
    body_height: float = option(0.025, "m, of the collision cylinder", 1e-3, 10)
    pwm_to_rpm: tuple[float, float] = option((0.0, 0.0), "rpm at PWM 0, and per PWM count", -1e6, 1e6)
    uncertainty: Uncertainty = option(Uncertainty(), "")
    falling_lag: float = option(0.0, "s, while a rotor slows down; 0 is the same as motor_lag", high=1)
    thrust_curve: tuple[float, float, float] = option(
        SQUARE_LAW, "thrust goes as a + b u + c u² for a throttle u from 0 to 1; any unit", -1e6, 1e6
    )

    def check(self) -> None:
        if not 4 <= len(self.rotors) <= 16:
            raise QuadmimicError(f"An airframe has 4 to 16 rotors, not {len(self.rotors)}.")
        if len(self.spins) != len(self.rotors) or 0 in self.spins:
            raise QuadmimicError(f"spins must give 1 or -1 for each of the {len(self.rotors)} rotors.")
        idle, slope, bend = self.thrust_curve
        if not (slope + 2 * bend > 0 and slope + bend > 0 and idle + slope + bend > 0):
            raise QuadmimicError(
                f"thrust_curve must rise to its greatest thrust at full throttle: {self.thrust_curve}."
            )
        if self.hover_rpm >= self.max_rpm:
            raise QuadmimicError(
                f"The airframe cannot hover: {self.mass:g} kg needs {self.hover_rpm:,.0f} rpm, "
                f"and max_rpm is {self.max_rpm:,.0f}. "
                "Check that mass is in kg, thrust_coefficient in N/rpm² and max_rpm in rpm."
            )
        if np.linalg.matrix_rank(self.allocation, tol=1e-7) < 4:
            raise QuadmimicError(
                "The airframe's mixer is singular: its rotors cannot set thrust and three torques "
                "independently. Diagonal rotors of a quadrotor must spin alike, and not all lie on one line."
            )
        level_thrusts = np.linalg.pinv(self.allocation)[:, 0] * self.mass * GRAVITY
        if level_thrusts.min() <= 0 or level_thrusts.max() >= self.thrust_coefficient * self.max_rpm**2:
            raise QuadmimicError("The airframe cannot hover level: its centre of mass is too far off centre.")

    def as_table(self) -> dict[str, Any]:
        """Without the keys that format version 1 lacks, while they are unused, so that a dataset keeps its hash."""
        unused = {"falling_lag": 0.0, "thrust_curve": SQUARE_LAW}
        return {key: value for key, value in super().as_table().items() if value != unused.get(key)}

    def is_like(self, other: Airframe) -> bool:
        """Whether the two fly alike, as a URDF and the TOML file of one drone do."""
        ours, theirs = (
            np.hstack(
                [each.mass, each.inertia, np.ravel(each.allocation), each.hover_rpm, each.max_rpm, each.motor_lag]
            )
            for each in (self, other)
        )
        return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-3, atol=0)

    @cached_property
    def hover_rpm(self) -> float:
        return math.sqrt(self.mass * GRAVITY / (len(self.rotors) * self.thrust_coefficient))

    @cached_property
    def allocation(self) -> tuple[Rotors, ...]:
        return allocation_of(self.rotors, self.spins, self.torque_coefficient / self.thrust_coefficient)

    @cached_property
    def mixer(self) -> np.ndarray:
        """[rotors, 4]: collective, roll, pitch and yaw to each rotor, scaled as DSLPID's mixer is."""
        inverse: np.ndarray = np.linalg.pinv(self.allocation)
        totals = len(self.rotors) * np.array([1.0, 0.5, 0.5, 1.0])
        return (inverse * totals / np.abs(inverse).sum(axis=0)).round(12)

    @cached_property
    def agility(self) -> np.ndarray:
        """[3]: rad/s² about each axis, per rpm of its mixer input, at hover."""
        newtons_per_rpm = 2 * self.thrust_coefficient * self.hover_rpm
        return np.diag(np.dot(self.allocation, self.mixer))[1:] * newtons_per_rpm / self.inertia


class Airframes(NamedTuple):
    """A batch of airframes with as many rotors each. Every number is `[drones]`, and is as in an `Airframe`."""

    mass: Number
    inertia: Vector
    rotors: tuple[tuple[Number, Number], ...]
    allocation: tuple[Rotors, ...]
    thrust_coefficient: Number
    hover_rpm: Number
    max_rpm: Number
    motor_lag: Number
    falling_lag: Number
    thrust_curve: Vector
    linear_drag: Vector
    rotor_drag: Vector
    rotor_radius: Number
    body_radius: Number
    body_height: Number

    @classmethod
    def of(cls, airframes: Sequence[Airframe]) -> Airframes:
        if len({len(each.rotors) for each in airframes}) != 1:
            raise QuadmimicError("The airframes of one swarm must all have the same number of rotors.")

        def stacked(values: Sequence) -> Any:
            return tuple(map(stacked, zip(*values, strict=True))) if isinstance(values[0], tuple) else np.array(values)

        return cls(*(stacked([getattr(each, name) for each in airframes]) for name in cls._fields))

    def only(self, drone: int) -> Airframes:
        return map_leaves(lambda values: values[drone, None], self)


AnyAirframe = Airframe | Airframes


def allocation_of(rotors: Sequence[tuple[Number, Number]], spins: Rotors, twist: Number) -> tuple[Rotors, ...]:
    """[4, rotors]: total thrust and the three body torques, per newton of each rotor. `twist` is in m."""
    return (
        tuple(1.0 + 0.0 * x for x, _ in rotors),
        tuple(y for _, y in rotors),
        tuple(-x for x, _ in rotors),
        tuple(spin * twist for spin in spins),
    )


def load_airframe(source: Any) -> Airframe:
    """A shipped airframe by name, a TOML file, a URDF, gym-pybullet-drones' `DroneModel`, or an `Airframe` itself."""
    if isinstance(source, Airframe):
        return source
    if isinstance(source, Enum):
        source = UPSTREAM_NAMES.get(source.value, source.value)
    if not isinstance(source, str | Path):
        raise QuadmimicError(
            f"An airframe is a name, a TOML or URDF file, a DroneModel or an Airframe, not {source!r}."
        )
    path = locate(source, "airframe", SHIPPED_AIRFRAMES, ".toml")
    table = read_urdf(path, GRAVITY) if path.suffix.lower() == ".urdf" else read_toml(path)
    try:
        return Airframe.from_table({"name": path.stem, **table})
    except QuadmimicError as error:
        raise QuadmimicError(f"{path}: {error}") from None
