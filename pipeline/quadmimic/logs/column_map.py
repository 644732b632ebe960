"""A log format, as a map from its columns and units to ours."""

from dataclasses import dataclass
from pathlib import Path

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option, shipped_names
from quadmimic.logs.records import FRACTION, MICROSECONDS, PWM, RPM_COMMANDS, Drive
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.plant import RPM
from quadmimic.physics.rotations import DEGREE

SHIPPED_MAPS = Path(__file__).parent / "maps"
TO_SI = {
    "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "m": 1.0, "cm": 0.01, "mm": 1e-3,
    "rad": 1.0, "deg": DEGREE, "rad/s": 1.0, "deg/s": DEGREE, "m/s2": 1.0, "g": GRAVITY,
}  # fmt: skip
DRIVES = {"rpm": RPM_COMMANDS, "rad/s": RPM_COMMANDS, "pwm": PWM, "us": MICROSECONDS, "fraction": FRACTION}
# How many columns each signal has; None is one a rotor.
WIDTHS = {
    "time": 1, "position": 3, "quaternion": 4, "angles": 3, "velocity": 3, "angular_velocity": 3, "motors": None,
    "rotor_speeds": None, "target_position": 3, "target_yaw": 1, "target_velocity": 3, "accelerometer": 3, "battery": 1,
}  # fmt: skip
Names = tuple[str, ...]


@dataclass(frozen=True)
class ColumnMap(Settings):
    time: str = option("", "the column of times")
    position: Names = option((), "x, y and z")
    quaternion: Names = option((), "x, y, z and w, in that order whatever the file's is")
    angles: Names = option((), "roll, pitch and yaw, where there is no quaternion")
    velocity: Names = option((), "in the world; differenced from position if absent")
    angular_velocity: Names = option((), "differenced from attitude if absent")
    motors: Names = option((), "the commands, in the order of the airframe's rotors")
    more_motors: Names = option((), "follow `motors`, as far as the file has them")
    rotor_speeds: Names = option((), "as tachometers measured them")
    target_position: Names = option((), "without it, a log serves identification only")
    target_yaw: str = option("", "an angle; the drone's own heading if absent")
    target_velocity: Names = option((), "0 if absent")
    accelerometer: Names = option((), "specific force in the body; differenced from velocity if absent")
    battery: str = option("", "volts, for motors that are throttles")
    empty: Names = option((), "columns that are all zero in this format, which tell it from a similar one")
    time_unit: str = option("s", "unit", choices=("s", "ms", "us", "ns"))
    length_unit: str = option("m", "of positions and velocities", choices=("m", "cm", "mm"))
    target_length_unit: str = option("", "where it is not length_unit", choices=("", "m", "cm", "mm"))
    angle_unit: str = option("rad", "of `angles`", choices=("rad", "deg"))
    target_yaw_unit: str = option("rad", "unit", choices=("rad", "deg"))
    angular_velocity_unit: str = option("rad/s", "unit", choices=("rad/s", "deg/s"))
    angular_velocity_frame: str = option("body", "frame", choices=("body", "world"))
    accelerometer_unit: str = option("m/s2", "unit", choices=("m/s2", "g"))
    motor_unit: str = option("rpm", "pwm is 0 to 65,535, us 1,000 to 2,000, fraction 0 to 1", choices=tuple(DRIVES))
    motor_range: tuple[float, float] = option((0.0, 0.0), "no and full throttle, where they are not the unit's")
    rotor_speed_unit: str = option("rpm", "unit", choices=("rpm", "rad/s"))
    z_axis: str = option("up", "down is north-east-down and forward-right-down", choices=("up", "down"))
    target_z_axis: str = option("", "where it is not z_axis", choices=("", "up", "down"))
    commands_lag: int = option(0, "rows by which commands and targets follow the state they came from", 0, 100)

    def check(self) -> None:
        for signal, names in self.signals().items():
            if len(names) != (WIDTHS[signal] or len(names)):
                raise QuadmimicError(f"{signal} must name {WIDTHS[signal]} columns, not {len(names)}.")
            if len(set(names)) < len(names):
                raise QuadmimicError(f"{signal} names the column {max(names, key=names.count)!r} twice.")
        low, high = self.motor_range
        if (low or high) and not (low < high and DRIVES[self.motor_unit].is_throttle):
            raise QuadmimicError("motor_range gives a throttle's least value and then its greatest, in motor_unit.")

    def signals(self) -> dict[str, Names]:
        """The columns of each signal that the map names."""
        named = {signal: getattr(self, signal) for signal in WIDTHS}
        listed = {signal: (names,) if isinstance(names, str) else names for signal, names in named.items() if names}
        return {signal: tuple(name.strip().lower() for name in names) for signal, names in listed.items()}

    def columns(self) -> set[str]:
        return {*self.more_motors, *self.empty, *(name for names in self.signals().values() for name in names)}

    @property
    def drive(self) -> Drive:
        low, high = self.motor_range
        return DRIVES[self.motor_unit]._replace(low=low, high=high) if high else DRIVES[self.motor_unit]

    def factor(self, signal: str) -> float:
        """From a signal's unit to SI or rpm. A throttle keeps its unit."""
        if signal in ("position", "velocity"):
            return TO_SI[self.length_unit]
        if signal in ("target_position", "target_velocity"):
            return TO_SI[self.target_length_unit or self.length_unit]
        unit = getattr(self, f"{signal.removesuffix('s')}_unit", "m")
        if WIDTHS[signal] is None:
            return 1 / RPM if unit == "rad/s" else 1.0
        return TO_SI[unit]


def load_maps(source: str | Path | None) -> dict[str, ColumnMap]:
    """The one map that is asked for, or all the shipped ones, by name."""
    names = [source] if source else shipped_names(SHIPPED_MAPS, ".toml")
    return {str(name): ColumnMap.load(name, "column map", SHIPPED_MAPS) for name in names}
