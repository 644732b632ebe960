"""ArduCopter's messages and parameters. Its world is north-east-down and its body forward-right-down."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.logs.formats.dataflash import DataFlash
from quadmimic.logs.records import MICROSECONDS, MIN_ROWS, Drive, Layout, Recording, Say, Series, interpolated, z_up
from quadmimic.maths import ARRAYS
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
ROTOR_COUNTS = {1: 4, 2: 6, 3: 8, 4: 8, 5: 6, 12: 12, 14: 10}  # by FRAME_CLASS; the other classes are not multirotors
# By FRAME_CLASS and FRAME_TYPE: each motor's bearing, in degrees clockwise from the nose, and whether it turns
# clockwise or anticlockwise. From AP_MotorsMatrix.
FRAMES = {
    (1, 0): ((90, -90, 0, 180), "aacc"),
    (1, 1): ((45, -135, -45, 135), "aacc"),
    (1, 2): ((45, -135, -45, 135), "aacc"),
    (1, 3): ((45, -135, -45, 135), "ccaa"),
    (1, 6): ((90, -90, 0, 180), "ccaa"),
    (1, 12): ((135, 45, -135, -45), "caac"),
    (1, 13): ((45, -45, -135, 135), "acac"),
    (1, 14): ((45, 135, -135, -45), "acac"),
    (1, 18): ((135, 45, -135, -45), "acca"),
    (2, 0): ((0, 180, -120, 60, -60, 120), "cacaac"),
    (2, 1): ((90, -90, -30, 150, 30, -150), "cacaac"),
    (2, 13): ((30, -30, -90, -150, 150, 90), "acacac"),
    (2, 14): ((30, 90, 150, -150, -90, -30), "acacac"),
    (3, 0): ((0, 180, 45, 135, -45, -135, -90, 90), "ccaaaacc"),
    (3, 1): ((22.5, -157.5, 67.5, 157.5, -22.5, -112.5, -67.5, 112.5), "ccaaaacc"),
    (3, 13): ((22.5, -22.5, -67.5, -112.5, -157.5, 157.5, 112.5, 67.5), "acacacac"),
    (3, 14): ((22.5, 67.5, 112.5, 157.5, -157.5, -112.5, -67.5, -22.5), "acacacac"),
    (4, 0): ((0, -90, 180, 90, -90, 0, 90, 180), "acacacac"),
    (4, 1): ((45, -45, -135, 135, -45, 45, 135, -135), "acacacac"),
    (4, 3): ((45, -45, -135, 135, -45, 45, 135, -135), "cacacaca"),
    (4, 12): ((135, 45, -135, -45, 135, 45, -135, -45), "caacacca"),
    (4, 14): ((45, 45, 135, 135, -135, -135, -45, -45), "accaacca"),
    (4, 18): ((135, 45, -135, -45, 135, 45, -135, -45), "accacaac"),
    (5, 10): ((60, 60, 180, 180, -60, -60), "cacaca"),
}


def read_dataflash(path: Path, name: str, say: Say) -> Recording:
    log = DataFlash(path)
    if log.damaged_bytes:
        say(f"{name}: skipped {log.damaged_bytes:,} damaged bytes.")
    parameters = _parameters(log)
    frame_class, frame_type = parameters.get("FRAME_CLASS"), parameters.get("FRAME_TYPE", parameters.get("FRAME"))
    if frame_class is not None and frame_class not in ROTOR_COUNTS:
        raise QuadmimicError(f"its FRAME_CLASS is {frame_class:g}, which is not a multirotor that we know.")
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
    return Recording(name, "ArduPilot", signals, _drive(parameters), _layout(frame_class, frame_type), SOURCES)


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
    if count := ROTOR_COUNTS.get(int(parameters.get("FRAME_CLASS", 0))):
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


def _layout(frame_class: float | None, frame_type: float | None) -> Layout | None:
    if frame_class is None or frame_type is None or not (known := FRAMES.get((int(frame_class), int(frame_type)))):
        return None
    bearings, turns = known
    rotors = tuple((math.cos(math.radians(each)), -math.sin(math.radians(each))) for each in bearings)
    # A rotor twists the body against its own turning.
    return Layout(rotors, tuple(1 if turn == "c" else -1 for turn in turns), to_scale=False)
