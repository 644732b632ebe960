"""PX4's ULog. Its world is north-east-down and its body forward-right-down."""

import contextlib
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pyulog import ULog

from quadmimic.base.errors import QuadmimicError
from quadmimic.logs.records import FRACTION, MIN_ROWS, Drive, Origin, Recording, Say, Series, pulse_range, z_up
from quadmimic.physics.layouts import PX4_MAX_ROTORS, Layout, px4_layout, px4_mixer_layout

MAGIC = b"ULog\x01\x12\x35"
# What `actuator_outputs` holds, by the driver that published it.
DSHOT, DRONECAN = Drive("DShot", 1, 1999), Drive("DroneCAN", 1, 8191)
PULSES = (800, 2200)  # µs; no PWM output that is on lies outside
MULTIROTOR_TYPES = (0, 2, 13, 14, 29, 35)  # of MAV_TYPE: generic, and with 4, 6, 8, 12 and 10 rotors
FASTER_MOTORS = "Set the high-rate bit of SDLOG_PROFILE."
TOPICS = (
    "sensor_combined", "vehicle_acceleration", "vehicle_angular_velocity", "vehicle_attitude", "vehicle_local_position",
    "trajectory_setpoint", "battery_status", "actuator_motors", "actuator_outputs", "esc_status",
)  # fmt: skip
Topic = Mapping[str, np.ndarray]
Instances = dict[int, Topic]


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
RESET_COUNTERS = {f"{part}_reset_counter" for part in ("quat", "heading", "xy", "z", "vxy", "vz")}


def read_ulog(path: Path, name: str, say: Say) -> Recording:
    topics, parameters = _parsed(path, name, say)
    stated = px4_layout(parameters)
    if not stated and (kind := parameters.get("MAV_TYPE", 0)) not in MULTIROTOR_TYPES:
        raise QuadmimicError(f"its MAV_TYPE is {kind:g}, which is not a multirotor with four rotors or more.")
    layout = stated or px4_mixer_layout(parameters)
    signals, drive = _motors(topics, parameters, layout)
    resets: list[tuple[float, float]] = []
    for topic in TOPICS:  # each is let go once it is read, as one may be most of a large file
        if not (instances := topics.pop(topic, None)):
            continue
        fields = instances[min(instances)]
        time = _time(fields)
        for counter in fields.keys() & RESET_COUNTERS:
            resets += [(time[row], time[row + 1]) for row in np.flatnonzero(np.diff(fields[counter]))]
        for signal, sources in SOURCES.items():
            for source, names in sources:
                if source == topic and signal not in signals and fields.keys() >= set(names):
                    values = np.array([fields[each] for each in names], np.float32)
                    for flag in fields.keys() & set(VALIDITY.get(signal, ())):
                        values[:, fields[flag] == 0] = np.nan
                    signals[signal] = Series(time, values)
    usual_topics = {"motors": "actuator_motors"} | {signal: its[0][0] for signal, its in SOURCES.items()}
    bend = _bend(parameters)
    origin = Origin(
        "PX4", is_native=True, layout=layout, layout_is_guessed=stated is None,
        thrust_curve=(0.0, 1 - bend, bend) if bend else None, faster_motors=FASTER_MOTORS,
    )  # fmt: skip
    return Recording(name, origin, z_up(signals), drive, usual_topics, resets)


def _parsed(path: Path, name: str, say: Say) -> tuple[dict[str, Instances], dict[str, float]]:
    """Each topic's instances, and the parameters."""
    try:
        with path.open("rb") as file, contextlib.redirect_stdout(io.StringIO()):  # pyulog prints its complaints
            log = ULog(file, list(TOPICS))
    except Exception as error:  # a damaged definition can raise nearly anything there
        raise QuadmimicError(f"it starts as a PX4 ULog, but is too damaged to read ({error}).") from None
    if log.file_corruption:
        say(f"{name}: parts of the file are damaged, and were skipped.")
    topics: dict[str, Instances] = {}
    for each in log.data_list:
        if len(each.data.get("timestamp", ())) >= MIN_ROWS:
            topics.setdefault(each.name, {})[each.multi_id] = each.data
    return topics, {
        key: float(value)
        for key, value in log.initial_parameters.items()
        if isinstance(value, int | float) and np.isfinite(value)
    }


def _time(topic: Topic) -> np.ndarray:
    return topic["timestamp"] * 1e-6


def _bend(parameters: Mapping[str, float]) -> float:
    """PX4 takes thrust to be bend × signal² + (1 − bend) × signal. The default of 0 says nothing of the drone."""
    return bend if 0 < (bend := parameters.get("THR_MDL_FAC", 0.0)) <= 1 else 0.0


def _motors(
    topics: Mapping[str, Instances], parameters: Mapping[str, float], layout: Layout | None
) -> tuple[dict[str, Series], Drive]:
    """The signal that each ESC was sent, and the speeds that they reported."""
    has_allocator = "actuator_motors" in topics
    topic, field = ("actuator_motors", "control") if has_allocator else ("actuator_outputs", "output")
    candidates = {number: _outputs(fields, field, layout) for number, fields in topics.get(topic, {}).items()}
    # Each output driver has an instance. The motors' is the one with the most outputs that keep changing.
    instance = max(candidates, key=lambda number: _liveliness(candidates[number].values), default=None)
    if instance is None or not len((motors := candidates[instance]).values):
        return {}, FRACTION
    signals, values = {"motors": motors}, motors.values
    speeds = [f"esc[{index}].esc_rpm" for index in range(len(values))]
    for status in topics.get("esc_status", {}).values():
        if status.keys() >= set(speeds):  # a reversed motor's speed is negative
            signals["rotor_speeds"] = Series(_time(status), np.abs([status[each] for each in speeds], dtype=np.float32))
    if not has_allocator:
        return signals, _output_drive(values, instance, parameters)
    values[np.isnan(values)] = 0.0  # a stopped motor
    if bend := _bend(parameters):
        values[:] = (np.sqrt((1 - bend) ** 2 + 4 * bend * values) - (1 - bend)) / (2 * bend)
    return signals, FRACTION


def _outputs(topic: Topic, field: str, layout: Layout | None) -> Series:
    """The first outputs, one for each rotor; with no layout, those that are neither NaN nor constant."""
    values = np.array([topic[each] for each in _elements(field, PX4_MAX_ROTORS) if each in topic], np.float32, ndmin=2)
    if layout:
        return Series(_time(topic), values[: len(layout.rotors)])
    return Series(_time(topic), values[[np.nanmax(row, initial=0) > np.nanmin(row, initial=np.inf) for row in values]])


def _liveliness(values: np.ndarray) -> float:
    return float((np.abs(np.diff(values)) > 0).sum() / max(values.shape[1], 1))


def _output_drive(values: np.ndarray, instance: int, parameters: Mapping[str, float]) -> Drive:
    """On a board with an IO processor, instance 0 is its MAIN outputs, which cannot be DShot, and 1 is AUX."""
    is_main_io = instance == 0 and parameters.get("SYS_USE_IO") == 1
    if np.mean(values > PULSES[1]) > 0.01:
        return DRONECAN
    if np.mean((values > 0) & (values < PULSES[0])) > 0.001 or (parameters.get("DSHOT_CONFIG", 0) and not is_main_io):
        return DSHOT
    return pulse_range(parameters, ("PWM_AUX",) if instance else ("PWM_MAIN", "PWM"))
