"""PX4's ULog. Its world is north-east-down and its body forward-right-down."""

import contextlib
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pyulog import ULog

from quadmimic.base.errors import QuadmimicError
from quadmimic.logs.records import FRACTION, MICROSECONDS, MIN_ROWS, Drive, Layout, Recording, Say, Series, z_up

MAGIC = b"ULog\x01\x12\x35"
MAX_ROTORS = 12
TOPICS = (
    "sensor_combined", "vehicle_acceleration", "vehicle_angular_velocity", "vehicle_attitude", "vehicle_local_position",
    "trajectory_setpoint", "battery_status", "actuator_motors", "actuator_outputs", "esc_status",
)  # fmt: skip
Topic = Mapping[str, np.ndarray]


def _elements(field: str, count: int = 3) -> list[str]:
    return [f"{field}[{index}]" for index in range(count)]


# For each signal, the topics and fields that have held it, the best first.
SOURCES: dict[str, list[tuple[str, Sequence[str]]]] = {
    "specific_force": [
        ("sensor_combined", _elements("accelerometer_m_s2")),
        ("vehicle_acceleration", _elements("xyz")),
    ],
    "body_rates": [("sensor_combined", _elements("gyro_rad")), ("vehicle_angular_velocity", _elements("xyz"))],
    "quaternion": [("vehicle_attitude", ("q[1]", "q[2]", "q[3]", "q[0]"))],
    "position": [("vehicle_local_position", ("x", "y", "z"))],
    "velocity": [("vehicle_local_position", ("vx", "vy", "vz"))],
    "target_position": [("trajectory_setpoint", _elements("position")), ("trajectory_setpoint", ("x", "y", "z"))],
    "target_velocity": [("trajectory_setpoint", _elements("velocity")), ("trajectory_setpoint", ("vx", "vy", "vz"))],
    "target_yaw": [("trajectory_setpoint", ("yaw",))],
    "battery": [("battery_status", ("voltage_v",))],
}
VALIDITY = {"position": ("xy_valid", "z_valid"), "velocity": ("v_xy_valid", "v_z_valid")}


def read_ulog(path: Path, name: str, say: Say) -> Recording:
    topics, parameters = _parsed(path, name, say)
    layout = _layout(parameters)
    signals, drive = _motors(topics, parameters, layout)
    for topic in TOPICS:  # each is let go once it is read, as one may be most of a large file
        if not (fields := topics.pop(topic, None)):
            continue
        time = _time(fields)
        for signal, sources in SOURCES.items():
            for source, names in sources:
                if source == topic and signal not in signals and fields.keys() >= set(names):
                    values = np.array([fields[each] for each in names], np.float32)
                    for flag in fields.keys() & set(VALIDITY.get(signal, ())):
                        values[:, fields[flag] == 0] = np.nan
                    signals[signal] = Series(time, values)
    usual_topics = {"motors": "actuator_motors"} | {signal: its[0][0] for signal, its in SOURCES.items()}
    return Recording(name, "PX4", z_up(signals), drive, layout, usual_topics)


def _parsed(path: Path, name: str, say: Say) -> tuple[dict[str, Topic], dict[str, float]]:
    """The first instance of each topic, and the parameters."""
    try:
        with path.open("rb") as file, contextlib.redirect_stdout(io.StringIO()):  # pyulog prints its complaints
            log = ULog(file, list(TOPICS))
    except Exception as error:  # a damaged definition can raise nearly anything there
        raise QuadmimicError(f"it starts as a PX4 ULog, but is too damaged to read ({error}).") from None
    if log.file_corruption:
        say(f"{name}: parts of the file are damaged, and were skipped.")
    topics = {
        each.name: each.data for each in reversed(log.data_list) if len(each.data.get("timestamp", ())) >= MIN_ROWS
    }
    return topics, {
        key: float(value)
        for key, value in log.initial_parameters.items()
        if isinstance(value, int | float) and np.isfinite(value)
    }


def _time(topic: Topic) -> np.ndarray:
    return topic["timestamp"] * 1e-6


def _layout(parameters: Mapping[str, float]) -> Layout | None:
    """From the control allocator of version 1.13 and later. KM is positive for a rotor that turns anticlockwise."""
    count = int(parameters.get("CA_ROTOR_COUNT", 0))
    if not 4 <= count <= MAX_ROTORS or parameters.get("SYS_CTRL_ALLOC") == 0:
        return None
    if parameters.get("CA_AIRFRAME", 0) != 0:
        raise QuadmimicError(f"its CA_AIRFRAME is {parameters['CA_AIRFRAME']:g}, and a multirotor's is 0.")
    forward, right, moment = (
        np.array([parameters.get(f"CA_ROTOR{rotor}_{key}", 0.0) for rotor in range(count)])
        for key in ("PX", "PY", "KM")
    )
    if not (forward.any() and right.any() and moment.all()):
        return None
    rotors = tuple((round(x, 6), round(-y, 6)) for x, y in zip(forward.tolist(), right.tolist(), strict=True))
    # Only ratios matter to PX4, and its generic airframes put the rotors at ±1.
    return Layout(rotors, tuple(-1 if each > 0 else 1 for each in moment), bool(np.hypot(forward, right).max() < 0.99))


def _motors(
    topics: Mapping[str, Topic], parameters: Mapping[str, float], layout: Layout | None
) -> tuple[dict[str, Series], Drive]:
    """The signal that each ESC was sent, and the speeds that they reported."""
    modern = "actuator_motors" in topics
    topic = topics.get("actuator_motors" if modern else "actuator_outputs", {})
    names = [each for each in _elements("control" if modern else "output", MAX_ROTORS) if each in topic]
    if layout:
        names = names[: len(layout.rotors)]
    else:  # an output that drives no motor is NaN or never moves
        names = [each for each in names if np.fmax.reduce(topic[each]) > np.fmin.reduce(topic[each])]
    if not names:
        return {}, FRACTION
    values = np.array([topic[each] for each in names], np.float32)
    signals = {"motors": Series(_time(topic), values)}
    speeds = [f"esc[{index}].esc_rpm" for index in range(len(names))]
    if (status := topics.get("esc_status", {})).keys() >= set(speeds):
        signals["rotor_speeds"] = Series(_time(status), np.array([status[each] for each in speeds], np.float32))
    if not modern:
        low = parameters.get("PWM_MAIN_MIN", parameters.get("PWM_MIN", MICROSECONDS.low))
        high = parameters.get("PWM_MAIN_MAX", parameters.get("PWM_MAX", MICROSECONDS.high))
        return signals, MICROSECONDS._replace(low=low, high=high) if 0 < low < high else MICROSECONDS
    values[np.isnan(values)] = 0.0  # a stopped motor
    if 0 < (bend := parameters.get("THR_MDL_FAC", 0.0)) <= 1:  # control = bend × signal² + (1 − bend) × signal
        values[:] = (np.sqrt((1 - bend) ** 2 + 4 * bend * values) - (1 - bend)) / (2 * bend)
    return signals, FRACTION
