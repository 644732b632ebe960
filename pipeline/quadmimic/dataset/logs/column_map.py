"""A log format, as a map from its columns and units to ours."""

import math
from dataclasses import dataclass
from pathlib import Path

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option, shipped_names
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.plant import RPM

SHIPPED_MAPS = Path(__file__).parent / "maps"
DEGREE = math.pi / 180
TO_SI = {
    "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "m": 1.0, "cm": 0.01, "mm": 1e-3,
    "rad": 1.0, "deg": DEGREE, "rad/s": 1.0, "deg/s": DEGREE, "m/s2": 1.0, "g": GRAVITY,
}  # fmt: skip
TO_RPM = {"rpm": 1.0, "rad/s": 1 / RPM, "pwm": 1.0}  # PWM stays PWM until a thrust map is known
Names = tuple[str, ...]


@dataclass(frozen=True)
class ColumnMap(Settings):
    time: str = option("", "the column of times")
    position: Names = option((), "x, y and z")
    quaternion: Names = option((), "x, y, z and w, in that order whatever the file's is")
    angles: Names = option((), "roll, pitch and yaw, where there is no quaternion")
    velocity: Names = option((), "in the world; differenced from position if absent")
    angular_velocity: Names = option((), "differenced from attitude if absent")
    motors: Names = option((), "in the order of the airframe's rotors")
    target_position: Names = option((), "without it, a log serves identification only")
    target_yaw: str = option("", "0 if absent")
    target_velocity: Names = option((), "0 if absent")
    accelerometer: Names = option((), "specific force in the body; differenced from velocity if absent")
    battery: str = option("", "volts, for motors in PWM")
    empty: Names = option((), "columns that are all zero in this format, which tell it from a similar one")
    time_unit: str = option("s", "unit", choices=("s", "ms", "us", "ns"))
    length_unit: str = option("m", "of positions and velocities", choices=("m", "cm", "mm"))
    angle_unit: str = option("rad", "of `angles`", choices=("rad", "deg"))
    target_yaw_unit: str = option("rad", "unit", choices=("rad", "deg"))
    angular_velocity_unit: str = option("rad/s", "unit", choices=("rad/s", "deg/s"))
    angular_velocity_frame: str = option("body", "frame", choices=("body", "world"))
    accelerometer_unit: str = option("m/s2", "unit", choices=("m/s2", "g"))
    motor_unit: str = option("rpm", "PWM is 0 to 65,535", choices=tuple(TO_RPM))
    z_axis: str = option("up", "down is north-east-down and forward-right-down", choices=("up", "down"))
    commands_lag: int = option(0, "rows by which commands and targets follow the state they came from", 0, 100)

    def check(self) -> None:
        for signal, names in self.signals().items():
            wanted = {"time": 1, "target_yaw": 1, "battery": 1, "quaternion": 4, "motors": len(names)}.get(signal, 3)
            if len(names) != wanted:
                raise QuadmimicError(f"{signal} must name {wanted} columns, not {len(names)}.")

    def signals(self) -> dict[str, Names]:
        """The columns of each signal that the map names."""
        fields = list(self.as_table().items())
        named = fields[: [name for name, _ in fields].index("empty")]
        return {signal: (names,) if isinstance(names, str) else names for signal, names in named if names}

    def factor(self, signal: str) -> float:
        """From a signal's unit to SI, or to rpm."""
        if signal == "motors":
            return TO_RPM[self.motor_unit]
        if signal.endswith(("position", "velocity")) and signal != "angular_velocity":
            return TO_SI[self.length_unit]
        return TO_SI[getattr(self, f"{signal.removesuffix('s')}_unit", "m")]


def load_maps(source: str | Path | None) -> dict[str, ColumnMap]:
    """The one map that is asked for, or all the shipped ones, by name."""
    names = [source] if source else shipped_names(SHIPPED_MAPS, ".toml")
    return {str(name): ColumnMap.load(name, "column map", SHIPPED_MAPS) for name in names}
