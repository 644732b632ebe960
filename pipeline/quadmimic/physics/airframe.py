"""What a multirotor is made of, alone and in a batch."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import TOML, check_output, write_output
from quadmimic.base.recipes import Settings, locate, option, shipped_names, to_comments, to_toml
from quadmimic.maths import FLOATS, Maths, Number, Rotors, Vector
from quadmimic.maths.tracing import map_leaves
from quadmimic.physics import typical
from quadmimic.physics.airframe_files import SUFFIXES, read_airframe_file
from quadmimic.physics.layouts import LAYOUTS, Layout, allocation_of
from quadmimic.physics.typical import GRAVITY as GRAVITY
from quadmimic.physics.typical import SQUARE_LAW as SQUARE_LAW
from quadmimic.physics.typical import Prior as Prior

MIN_PHYSICS_RATE = 240  # Hz
UNSTATED_LAG = 0.03  # s, that any real drone may have on top of its file's
UPSTREAM_NAMES = {"racer": "aviary_racer"}  # our own `racer` is another drone
SHIPPED_AIRFRAMES = Path(__file__).parent / "airframes"
SAVED_DIGITS = 6

logger = logging.getLogger(__name__)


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
    """Always complete. `from_table` fills in what a file leaves out, and `assumed` names those figures."""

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
    assumed: tuple[str, ...] = option((), "figures that are typical ones", choices=typical.FIGURES)
    prior: Prior = option(Prior(), "")

    def check(self) -> None:
        layout = self.layout
        layout.check()
        typical.check_curve(self.thrust_curve)
        if self.hover_rpm >= self.max_rpm:
            raise QuadmimicError(
                f"The airframe cannot hover: {self.mass:g} kg needs {self.hover_rpm:,.0f} rpm, "
                f"and max_rpm is {self.max_rpm:,.0f}. "
                "Check that mass is in kg, thrust_coefficient in N/rpm² and max_rpm in rpm."
            )
        if np.linalg.matrix_rank(self.allocation, tol=1e-7) < 4:
            raise QuadmimicError("The airframe's mixer is singular: torque_coefficient is too small to yaw it.")
        if layout.level_shares().max() * len(self.rotors) >= self.thrust_to_weight:
            raise QuadmimicError("The airframe cannot hover level: its centre of mass is too far off centre.")

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        """From the keys of an airframe file, of which only `rotors` and `spins` are needed."""
        given = _FileKeys.checked(table)
        if missing := [key for key in ("rotors", "spins") if key not in given]:
            raise QuadmimicError(f"These keys are missing: {', '.join(missing)}.")
        airframe = super().from_table(typical.completed(given))
        for key in given.keys() & set(typical.SHORTHANDS):
            if not np.allclose(given[key], implied := getattr(airframe, key), rtol=typical.AGREEMENT, atol=0):
                raise QuadmimicError(
                    f"{key} is {given[key]}, but the other keys make it {rounded(implied, 3)}. "
                    "Leave out the figure that you trust least."
                )
        return airframe

    @classmethod
    def of_layout(cls, layout: Layout, **keys: Any) -> Self:
        """With whichever other keys of a file are known."""
        scale = {"arm_length": layout.arm_length} if layout.to_scale else {}
        return cls.from_table({"rotors": layout.rotors, "spins": layout.spins, **scale, **keys})

    def as_table(self) -> dict[str, Any]:
        """Every field. Those that format version 1 lacks are left out while unused, so a dataset keeps its hash."""
        unused = {"falling_lag": 0.0, "thrust_curve": SQUARE_LAW, "assumed": (), "prior": Prior()._asdict()}
        table = {**super().as_table(), "prior": self.prior._asdict()}
        return {key: value for key, value in table.items() if value != unused.get(key)}

    def stated(self) -> dict[str, Any]:
        """The keys of the shortest file that gives this airframe. No assumed figure is among them."""
        table = {key: value for key, value in self.as_table().items() if key not in {*self.assumed, "assumed", "prior"}}
        for key in typical.SHORTHANDS:
            if key not in self.assumed and key not in typical.known_figures(table):
                table[key] = rounded(getattr(self, key))
        unit = self.arm_length if "arm_length" in self.assumed else 1.0
        rotors = self.rotors if unit == 1 else rounded(np.divide(self.rotors, unit))
        required = {"rotors": rotors, "spins": self.spins}
        required |= {key: table[key] for key in typical.FIGURES if key in table}
        usual = typical.usual_curve(table["hover_throttle"]) if "hover_throttle" in table else SQUARE_LAW
        if not np.allclose(self.thrust_curve, usual):
            required["thrust_curve"] = self.thrust_curve
        plain = Airframe.from_table(required)
        defaults = plain.as_table()
        others = table.keys() - {"rotors", "thrust_curve"}
        table = required | {key: value for key, value in table.items() if key in others and value != defaults.get(key)}
        return table if plain.prior == self.prior else table | {"prior": self.prior._asdict()}

    def save(self, path: str | Path, notes: Sequence[str] = ()) -> Path:
        """Write it as an airframe file, with `notes` as comments at its top."""
        return write_output(check_output(path, suffixes=TOML), to_comments(notes) + to_toml(self.stated()))

    def layout_alone(self) -> Airframe:
        """What is left when only the spins are known, and the rotors to a tenth of the longest arm."""
        rotors = (np.array(self.rotors) / self.arm_length).round(1).tolist()
        return Airframe.from_table({"name": self.name, "rotors": rotors, "spins": self.spins})

    def as_learnt(
        self, thrust: float, tilt: ArrayLike, yaw: float, motor_lag: float, prior: Prior, falling_lag: float = 0.0
    ) -> Airframe:
        """With factors on the thrust per unit mass and on `authority`, other lags in s, and the doubt that is left.

        `tilt` is one factor, or roll's and pitch's. Authority is taken at the new hover, so a factor on the angular
        acceleration that one command gives must first be divided by `thrust`.
        """
        relearnt = {"inertia", "thrust_coefficient", "torque_coefficient", *typical.SHORTHANDS}
        table = {key: value for key, value in self.stated().items() if key not in relearnt}
        if self.has_rotor_speeds:
            table |= {"hover_rpm": rounded(self.hover_rpm / math.sqrt(thrust)), "max_rpm": self.max_rpm}
        else:
            table["hover_throttle"] = rounded(throttle_for(FLOATS, self, 1 / (self.thrust_to_weight * thrust)))
        if "arm_length" not in self.assumed:
            table["arm_length"] = rounded(self.arm_length)
        tilts = np.broadcast_to(tilt, 2)
        if not {"mass", "inertia"} & set(self.assumed):
            table["inertia"] = rounded(np.divide(self.inertia, [*tilts, 1]))
        table |= {
            "tilt_authority": rounded(self.tilt_authority * tilts),
            "yaw_authority": rounded(self.yaw_authority * yaw),
            "thrust_curve": self.thrust_curve,
            "motor_lag": rounded(motor_lag),
            "falling_lag": rounded(falling_lag),
            "prior": dict(zip(Prior._fields, rounded(prior, 3), strict=True)),
        }
        return Airframe.from_table(table)

    def is_like(self, other: Airframe) -> bool:
        """Whether the two fly alike, as a URDF and the TOML file of one drone do."""
        ours, theirs = (
            np.hstack(
                [each.mass, each.inertia, np.ravel(each.allocation), each.hover_rpm, each.max_rpm, each.motor_lag]
            )
            for each in (self, other)
        )
        return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-3, atol=0)

    @property
    def layout(self) -> Layout:
        return Layout(self.rotors, self.spins, to_scale="arm_length" not in self.assumed)

    @property
    def arm_length(self) -> float:
        return self.layout.arm_length

    @property
    def has_rotor_speeds(self) -> bool:
        """Whether its rpm are the real drone's. Otherwise only their share of `max_rpm` means anything."""
        return not {"hover_rpm", "max_rpm"} <= set(self.assumed)

    @property
    def has_hover_throttle_alone(self) -> bool:
        """Whether its thrust is known by throttle, as logs without tachometers show it, and not by rotor speed."""
        return not self.has_rotor_speeds and "hover_throttle" not in self.assumed

    @property
    def slowing_lag(self) -> float:
        return _slowing_lag(self)

    @property
    def thrust_to_weight(self) -> float:
        return (self.max_rpm / self.hover_rpm) ** 2

    @property
    def hover_throttle(self) -> float:
        return throttle_for(FLOATS, self, 1 / self.thrust_to_weight)

    @property
    def authority(self) -> tuple[float, ...]:
        """rad/s² about body x, y and z at which the first rotor stops, in a hover."""
        twist = self.torque_coefficient / self.thrust_coefficient
        torques = self.layout.leverage() * self.mass * GRAVITY * (1, 1, twist)
        return tuple((torques / self.inertia).tolist())

    @property
    def tilt_authority(self) -> tuple[float, ...]:
        return self.authority[:2]

    @property
    def yaw_authority(self) -> float:
        return self.authority[2]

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


@dataclass(frozen=True)
class _FileKeys(Airframe):
    """An airframe's own keys, and those that a file may give in their place."""

    rotors: tuple[tuple[float, float], ...] = option(MISSING, "body x and y of each", -1e6, 1e6)
    arm_length: float = option(0, "m, from the centre to the farthest rotor", 0.005, 7)
    hover_throttle: float = option(0, "from 0 to 1", 0.01, 0.99)
    hover_rpm: float = option(0, "rpm", 1, 1e6)
    tilt_authority: tuple[float, float] = option(0, "rad/s² in roll and pitch at which a rotor stops", 0.01, 1e5)
    yaw_authority: float = option(0, "rad/s² at which a rotor stops", 0.001, 1e5)

    @classmethod
    def checked(cls, table: Mapping[str, Any]) -> dict[str, Any]:
        values = super().checked(table)
        return values | {"prior": _PriorKeys.checked(values.get("prior", {}))}


@dataclass(frozen=True)
class _PriorKeys(Settings):
    thrust: float = option(0, "a standard deviation of its logarithm", high=3)
    tilt: float = option(0, "a standard deviation of its logarithm", high=3)
    yaw: float = option(0, "a standard deviation of its logarithm", high=3)
    lag: float = option(0, "a standard deviation of its logarithm", high=3)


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
    has_rotor_speeds: Number
    prior: Prior

    @classmethod
    def of(cls, airframes: Sequence[Airframe]) -> Airframes:
        if len({len(each.rotors) for each in airframes}) != 1:
            raise QuadmimicError("The airframes of one swarm must all have the same number of rotors.")

        def stacked(values: Sequence) -> Any:
            return tuple(map(stacked, zip(*values, strict=True))) if isinstance(values[0], tuple) else np.array(values)

        batch = cls(*(stacked([getattr(each, name) for each in airframes]) for name in cls._fields))
        return batch._replace(prior=Prior(*batch.prior), has_rotor_speeds=1.0 * batch.has_rotor_speeds)

    @property
    def slowing_lag(self) -> Number:
        return _slowing_lag(self)

    def only(self, drone: int) -> Airframes:
        return map_leaves(lambda values: values[drone, None], self)


AnyAirframe = Airframe | Airframes


def _slowing_lag(airframe: AnyAirframe) -> Number:
    """The lag of a rotor that slows down, in s. A `falling_lag` of zero means the rising one."""
    return airframe.falling_lag + (airframe.falling_lag == 0) * airframe.motor_lag


def throttle_for(xp: Maths, airframe: AnyAirframe, share: Number) -> Number:
    """The throttle, from 0 to 1, at which a rotor gives this share of its greatest thrust."""
    idle, slope, bend = airframe.thrust_curve
    above_idle = xp.maximum(share * (idle + slope + bend) - idle, 1e-12 * (slope + bend))
    # This form of the quadratic's root also holds for a straight line.
    return xp.minimum(2 * above_idle / (slope + xp.sqrt(xp.maximum(slope**2 + 4 * bend * above_idle, 0.0))), 1.0)


def rounded(values: Any, digits: int = SAVED_DIGITS) -> Any:
    """A number, or nested numbers as tuples, to the significant digits that a file needs."""
    return tuple(rounded(each, digits) for each in values) if np.ndim(values) else float(f"{values:.{digits}g}")


def airframe_names() -> list[str]:
    """The layouts and the shipped airframes."""
    return [*LAYOUTS, *shipped_names(SHIPPED_AIRFRAMES, ".toml")]


def is_airframe(source: Any) -> bool:
    """Whether an argument that might also be a model is meant as an airframe."""
    if not isinstance(source, str | Path):
        return isinstance(source, Airframe)
    is_named = str(source).lower() in airframe_names() and not Path(source).is_file()
    return is_named or Path(source).suffix.lower() in SUFFIXES


def warn_of_assumptions(airframe: Airframe) -> None:
    """For whoever simulates this airframe as if it were the drone."""
    if airframe.assumed:
        logger.warning(
            f"{airframe.name} does not give its {', '.join(airframe.assumed)}, so a typical drone of its layout is "
            f"simulated: {airframe.mass:.3g} kg, with thrust {airframe.thrust_to_weight:.2g} times its weight and "
            f"{1000 * airframe.motor_lag:.0f} ms of motor lag. The results are not your own drone's."
        )


def load_airframe(source: Any) -> Airframe:
    """A layout or shipped airframe by name, a TOML file, a URDF, upstream's `DroneModel`, or an `Airframe` itself."""
    if isinstance(source, Airframe):
        return source
    if isinstance(source, Enum):
        source = UPSTREAM_NAMES.get(source.value, source.value)
    if not isinstance(source, str | Path):
        raise QuadmimicError(
            f"An airframe is a name, a TOML or URDF file, a DroneModel or an Airframe, not {source!r}."
        )
    if (name := str(source).lower()) in LAYOUTS and not Path(source).is_file():
        return Airframe.of_layout(LAYOUTS[name], name=name)
    try:
        path = locate(source, "airframe", SHIPPED_AIRFRAMES, ".toml")
    except QuadmimicError as error:
        raise QuadmimicError(f"{error} Or name a layout: {', '.join(LAYOUTS)}.") from None
    table = read_airframe_file(path)
    try:
        return Airframe.from_table({"name": path.stem, **table})
    except QuadmimicError as error:
        raise QuadmimicError(f"{path}: {error}") from None
