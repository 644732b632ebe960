"""ArduCopter's messages and parameters. Its world is north-east-down and its body forward-right-down."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from quadmimic.logs.formats.dataflash import DataFlash
from quadmimic.logs.records import (
    MICROSECONDS,
    MIN_ROWS,
    Drive,
    Origin,
    Recording,
    Say,
    Series,
    interpolated,
    pulse_range,
    z_up,
)
from quadmimic.maths import ARRAYS
from quadmimic.physics.layouts import ARDUPILOT_ROTOR_COUNTS, ardupilot_layout
from quadmimic.physics.rotations import from_euler

SOURCES = {"specific_force": "IMU", "quaternion": "ANG or ATT", "position": "XKF1", "target_position": "PSCN"}
CLOCKS = {"TimeUS": 1e-6, "TimeMS": 1e-3}
INSTANCE_FIELDS = {"IMU": ["I"], "XKF1": ["C"], "NKF1": ["C"], "BAT": ["Inst", "Instance"], "ESC": ["Instance"]}
FILTERS = ("XKF1", "NKF1", "EKF1")  # the estimators, newest first
# The message that holds each output.
OUTPUTS = {channel: "RCOU" if channel < 15 else "RCO2" if channel < 19 else "RCO3" for channel in range(1, 33)}
ANGLES = ("Roll", "Pitch", "Yaw")
FIRST_DIGITAL_PWM_TYPE = 4  # from this MOT_PWM_TYPE on, as with DShot, outputs are logged from 1,000 to 2,000
FASTER_MOTORS = "ArduCopter 4 logs its outputs at 10 Hz, and no setting raises that."
MOTOR_FUNCTIONS = (*range(33, 41), *range(82, 86))  # SERVOn_FUNCTION of motors 1 to 12
OLD_CLASSES = {"QUAD": 1, "HEXA": 2, "OCTA": 3, "OCTA_QUAD": 4, "Y6": 5}  # named in a message before version 3.5


def read_dataflash(path: Path, name: str, say: Say) -> Recording:
    log = DataFlash(path)
    if log.damaged_bytes:
        say(f"{name}: skipped {log.damaged_bytes:,} damaged bytes.")
    parameters = _parameters(log)
    layout, channels = ardupilot_layout(parameters), _motor_channels(log, parameters)
    estimator = next((each for each in FILTERS if _series(log, each, ["VN"])), "")
    found = {
        "motors": _together([_output(log, channel) for channel in channels]),
        "rotor_speeds": _together([_series(log, "ESC", ["RPM"], channel - 1) for channel in channels]),
        "specific_force": _series(log, "IMU", ["AccX", "AccY", "AccZ"]),
        "body_rates": _series(log, "IMU", ["GyrX", "GyrY", "GyrZ"]),
        "position": _series(log, estimator, ["PN", "PE", "PD"]),
        "velocity": _series(log, estimator, ["VN", "VE", "VD"]),
        "target_position": _together([_series(log, f"PSC{axis}", [f"TP{axis}"]) for axis in "NED"]),
        "target_velocity": _together([_series(log, f"PSC{axis}", [f"DV{axis}"]) for axis in "NED"]),
        "battery": _series(log, "BAT", ["Volt"]) or _series(log, "CURR", ["Volt"]),  # only its ratios matter
    }
    if attitude := _fastest(log, ("ANG", "ATT"), ANGLES) or _series(log, estimator, ANGLES):
        found["quaternion"] = Series(attitude.time, np.array(from_euler(ARRAYS, *np.radians(attitude.values))))
    if heading := _fastest(log, ("ANG", "ATT"), ["DesYaw"]):
        found["target_yaw"] = Series(heading.time, np.radians(heading.values))
    signals = z_up({signal: series for signal, series in found.items() if series})
    origin = Origin(
        "ArduPilot", is_native=True, layout=layout, thrust_curve=_thrust_curve(parameters), faster_motors=FASTER_MOTORS
    )
    messages = " and ".join(sorted({OUTPUTS[channel] for channel in channels})) or "RCOU"
    return Recording(name, origin, signals, _drive(parameters), SOURCES | {"motors": messages})


def _output(log: DataFlash, channel: int) -> Series | None:
    """Old versions call the field Ch1, and newer ones C1."""
    return _series(log, OUTPUTS[channel], [f"C{channel}"]) or _series(log, OUTPUTS[channel], [f"Ch{channel}"])


def _fastest(log: DataFlash, messages: Sequence[str], names: Sequence[str]) -> Series | None:
    """From version 4.6, ATT stays at 10 Hz and the fast attitude is in ANG."""
    found = filter(None, (_series(log, message, names) for message in messages))
    return max(found, key=lambda series: len(series.time), default=None)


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
    by_function = {parameters.get(f"SERVO{channel}_FUNCTION"): channel for channel in reversed(OUTPUTS)}
    assigned = [by_function[function] for function in MOTOR_FUNCTIONS if function in by_function]
    if count := ARDUPILOT_ROTOR_COUNTS.get(int(parameters.get("FRAME_CLASS", 0))):
        return assigned[:count] or list(OUTPUTS)[:count]
    return assigned or [channel for channel in OUTPUTS if (its := _output(log, channel)) and np.ptp(its.values) > 0]


def _drive(parameters: Mapping[str, float]) -> Drive:
    """With no range of their own, the motors take the throttle stick's."""
    is_digital = parameters.get("MOT_PWM_TYPE", 0) >= FIRST_DIGITAL_PWM_TYPE
    return MICROSECONDS if is_digital else pulse_range(parameters, ("MOT_PWM", "RC3"))


def _thrust_curve(parameters: Mapping[str, float]) -> tuple[float, float, float] | None:
    """Thrust is (1 − expo) x + expo x², where x runs from 0 at MOT_SPIN_MIN to 1 at MOT_SPIN_MAX."""
    expo = parameters.get("MOT_THST_EXPO", math.nan)
    low, high = parameters.get("MOT_SPIN_MIN", 0.0), parameters.get("MOT_SPIN_MAX", 1.0)
    if not (0 <= expo <= 1 and 0 <= low < high <= 1):
        return None
    span = high - low
    slope, bend = (1 - expo) / span, expo / span**2  # per unit of throttle above `low`
    return bend * low**2 - slope * low, slope - 2 * bend * low, bend
