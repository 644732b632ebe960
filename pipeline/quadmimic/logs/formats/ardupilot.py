"""ArduCopter's messages and parameters. Its world is north-east-down and its body forward-right-down."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from quadmimic.logs.formats.dataflash import DataFlash
from quadmimic.logs.records import MICROSECONDS, MIN_ROWS, Drive, Recording, Say, Series, interpolated, z_up
from quadmimic.maths import ARRAYS
from quadmimic.physics.layouts import ARDUPILOT_ROTOR_COUNTS, ardupilot_layout
from quadmimic.physics.rotations import from_euler

SOURCES = {
    "motors": "RCOU", "specific_force": "IMU", "quaternion": "ATT", "position": "XKF1", "target_position": "PSCN",
}  # fmt: skip
CLOCKS = {"TimeUS": 1e-6, "TimeMS": 1e-3}
INSTANCE_FIELDS = {"IMU": ["I"], "XKF1": ["C"], "NKF1": ["C"], "BAT": ["Inst", "Instance"], "ESC": ["Instance"]}
FILTERS = ("XKF1", "NKF1", "EKF1")  # the estimators, newest first
CHANNELS = range(1, 15)  # of RCOU
MOTOR_FUNCTIONS = (*range(33, 41), *range(82, 86))  # SERVOn_FUNCTION of motors 1 to 12
OLD_CLASSES = {"QUAD": 1, "HEXA": 2, "OCTA": 3, "OCTA_QUAD": 4, "Y6": 5}  # named in a message before version 3.5


def read_dataflash(path: Path, name: str, say: Say) -> Recording:
    log = DataFlash(path)
    if log.damaged_bytes:
        say(f"{name}: skipped {log.damaged_bytes:,} damaged bytes.")
    parameters = _parameters(log)
    layout = ardupilot_layout(parameters)
    channels = _motor_channels(log, parameters)
    estimator = next((each for each in FILTERS if _series(log, each, ["VN"])), "")
    found = {
        "motors": _series(log, "RCOU", [f"C{n}" for n in channels])
        or _series(log, "RCOU", [f"Ch{n}" for n in channels]),
        "rotor_speeds": _together([_series(log, "ESC", ["RPM"], channel - 1) for channel in channels]),
        "specific_force": _series(log, "IMU", ["AccX", "AccY", "AccZ"]),
        "body_rates": _series(log, "IMU", ["GyrX", "GyrY", "GyrZ"]),
        "position": _series(log, estimator, ["PN", "PE", "PD"]),
        "velocity": _series(log, estimator, ["VN", "VE", "VD"]),
        "target_position": _together([_series(log, f"PSC{axis}", [f"TP{axis}"]) for axis in "NED"]),
        "target_velocity": _together([_series(log, f"PSC{axis}", [f"DV{axis}"]) for axis in "NED"]),
        "battery": _series(log, "BAT", ["Volt"]) or _series(log, "CURR", ["Volt"]),  # only its ratios matter
    }
    if attitude := _series(log, "ATT", ["Roll", "Pitch", "Yaw"]) or _series(log, estimator, ["Roll", "Pitch", "Yaw"]):
        found["quaternion"] = Series(attitude.time, np.array(from_euler(ARRAYS, *np.radians(attitude.values))))
    if heading := _series(log, "ATT", ["DesYaw"]):
        found["target_yaw"] = Series(heading.time, np.radians(heading.values))
    signals = z_up({signal: series for signal, series in found.items() if series})
    return Recording(name, "ArduPilot", signals, _drive(parameters), layout, SOURCES)


def _series(log: DataFlash, message: str, names: Sequence[str], instance: int = 0) -> Series | None:
    instance_fields = INSTANCE_FIELDS.get(message, [])
    fields = log.fields(message, [*CLOCKS, *instance_fields, *names])
    fields = {name: values for name, values in fields.items() if values.dtype.kind != "S"}
    clock = next(filter(fields.__contains__, CLOCKS), None)
    if not (clock and names and fields.keys() >= set(names)):
        return None
    rows = next((fields[each] == instance for each in instance_fields if each in fields), slice(None))
    time = fields[clock][rows] * CLOCKS[clock]
    return Series(time, np.array([fields[each][rows] for each in names], np.float32)) if len(time) >= MIN_ROWS else None


def _together(parts: Sequence[Series | None]) -> Series | None:
    """As the channels of one series, on the clock of the first."""
    present = [part for part in parts if part]
    if not present or len(present) < len(parts):
        return None
    return Series(present[0].time, np.vstack([interpolated(present[0].time, part) for part in present]))


def _parameters(log: DataFlash) -> dict[str, float]:
    """As they were at the start."""
    fields, parameters = log.fields("PARM", ["Name", "Value"], least=1), {}
    if len(fields) == 2 and (fields["Name"].dtype.kind, fields["Value"].dtype.kind) == ("S", "f"):
        pairs = zip(fields["Name"][::-1].tolist(), fields["Value"][::-1].tolist(), strict=True)
        parameters = {name.split(b"\0")[0].decode("latin-1"): value for name, value in pairs if math.isfinite(value)}
    texts = log.fields("MSG", ["Message"], least=1).get("Message", np.empty(0)).tolist()
    for old_name, frame_class in OLD_CLASSES.items():
        if f"Frame: {old_name}".encode() in texts:
            parameters.setdefault("FRAME_CLASS", frame_class)
    return parameters


def _motor_channels(log: DataFlash, parameters: Mapping[str, float]) -> list[int]:
    """The output of motor 1, of motor 2 and so on."""
    by_function = {parameters.get(f"SERVO{channel}_FUNCTION"): channel for channel in reversed(CHANNELS)}
    assigned = [by_function[function] for function in MOTOR_FUNCTIONS if function in by_function]
    if count := ARDUPILOT_ROTOR_COUNTS.get(int(parameters.get("FRAME_CLASS", 0))):
        return assigned[:count] or list(CHANNELS[:count])
    outputs = log.fields("RCOU", [f"{prefix}{channel}" for channel in CHANNELS for prefix in ("C", "Ch")])
    return assigned or [int(name.lstrip("Ch")) for name, values in outputs.items() if (values != values[0]).any()]


def _drive(parameters: Mapping[str, float]) -> Drive:
    """With no range of their own, the motors take the throttle stick's."""
    for prefix in ("MOT_PWM", "RC3"):
        low, high = (parameters.get(f"{prefix}_{end}", 0.0) for end in ("MIN", "MAX"))
        if 0 < low < high:
            return MICROSECONDS._replace(low=low, high=high)
    return MICROSECONDS
