"""MAVLink to one autopilot: its newest messages, its clock, commands and parameters. Nothing here knows of flying.

Messages are read, and heartbeats sent, only while a method of this class runs.
"""

import logging
import re
import statistics
import struct
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from time import monotonic
from typing import Any, NamedTuple

from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from quadmimic.base.errors import QuadmimicError, import_extra

Message = Any  # one of pymavlink's, whose fields are those of the MAVLink message

NETWORK_ADDRESS = re.compile(r"(udp|udpin|udpout|tcp):[^:]+:\d+")
SERIAL_ADDRESS = re.compile(r"(?P<device>/dev/[^,]+|COM\d+)(,(?P<baud>\d+))?", re.IGNORECASE)
BAUD = 921_600  # 100 states a second fill a line of 115,200
GROUND_STATION = 255  # the usual system ID of whoever commands an autopilot
READ_BYTES = 65_536
FIRST_HEARTBEAT_TIMEOUT, REPLY_TIMEOUT = 10.0, 4.0  # s
KEEP_ALIVE_PERIOD, RETRY_PERIOD = 0.05, 0.2  # s
LATENCY_SAMPLES = 9
ACCEPTED = (mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_IN_PROGRESS)

logger = logging.getLogger(__name__)


class Instant(NamedTuple):
    wall: float  # s, on this computer
    clock: float  # s, on the autopilot. A simulator's may run faster or slower than the wall's.


class Connection:
    def __init__(self, address: str) -> None:
        self.address, self._port = address, _open(address)
        self.mav = mavlink.MAVLink(self._port, GROUND_STATION, mavlink.MAV_COMP_ID_ONBOARD_COMPUTER)
        self.mav.robust_parsing = True
        self.target: tuple[int, int] = (0, 0)  # the autopilot's system and component IDs
        self.latest: dict[str, Message] = {}  # by type
        self.clock = 0.0  # s: the newest time stamp of the state
        self.parameters: dict[str, float] = {}  # those that have been heard
        self.complaint = ""  # the autopilot's last warning
        self.ground_stations: set[int] = set()  # the system IDs of those that have been heard
        self.setpoint: Message | None = None  # sent again and again, as PX4 needs in offboard mode
        self._stamp: int | None = None  # ms: `clock` as the autopilot wrote it
        self._sequence = 0  # the autopilot's count of its packets, without wrapping at 256
        self._sequences: dict[str, int] = {}
        self._parameter_types: dict[str, int] = {}
        self._results: dict[int, int] = {}  # by command
        self._latencies: deque[float] = deque(maxlen=LATENCY_SAMPLES)
        self._kept_alive = Instant(-KEEP_ALIVE_PERIOD, -KEEP_ALIVE_PERIOD)

    def close(self) -> None:
        self._port.close()

    def find_autopilot(self) -> Message:
        """Its heartbeat. From now on, what others send is ignored."""
        if not self.until(lambda: "HEARTBEAT" in self.latest, FIRST_HEARTBEAT_TIMEOUT):
            raise QuadmimicError(
                f"No autopilot was heard on {self.address} in {FIRST_HEARTBEAT_TIMEOUT:g} s. PX4's simulator is at "
                "udpin:127.0.0.1:14540 and ArduPilot's at tcp:127.0.0.1:5762. On a serial port, check the baud rate."
            )
        return self.latest["HEARTBEAT"]

    @property
    def latency(self) -> float | None:
        """s from a state's time stamp until our answer to it reaches the autopilot. None until it is measured."""
        return statistics.median(self._latencies) if len(self._latencies) == LATENCY_SAMPLES else None

    def now(self) -> Instant:
        return Instant(monotonic(), self.clock)

    def since(self, instant: Instant) -> Instant:
        return Instant(monotonic() - instant.wall, self.clock - instant.clock)

    def time_of(self, message: Message) -> float:
        """Its time stamp, on `clock`."""
        return self.clock + _milliseconds_between(self._stamp or 0, message.time_boot_ms) / 1000

    def poll(self, timeout: float = KEEP_ALIVE_PERIOD) -> None:
        """Wait up to `timeout` s for something to arrive, and take in everything that has."""
        clock = self.clock
        if self._port.select(timeout):
            data = self._port.recv(READ_BYTES)
            if not data and isinstance(self._port, mavutil.mavtcp):
                raise ConnectionError(f"The autopilot closed {self.address}")
            while data:
                for message in self.mav.parse_buffer(data) or ():
                    self._receive(message)
                data = self._port.select(0) and self._port.recv(READ_BYTES)
        if max(self.since(self._kept_alive)) >= KEEP_ALIVE_PERIOD:
            self._keep_alive(has_new_state=self.clock > clock)

    def until(self, is_done: Callable[[], Any], timeout: float, ask: Callable[[], None] | None = None) -> bool:
        """Poll until `is_done`, for up to `timeout` s. `ask` is repeated meanwhile, as any packet may be lost."""
        started, asked = self.now(), None
        while not is_done():
            if self.since(started).wall > timeout:
                return False
            if ask and (asked is None or max(self.since(asked)) >= RETRY_PERIOD):
                ask()
                asked = self.now()
            self.poll()
        return True

    def meanwhile[Result](self, work: Callable[[], Result]) -> Result:
        """Do slow work, such as compiling a controller, without the autopilot missing our heartbeat."""
        with ThreadPoolExecutor(1) as thread:
            result = thread.submit(work)
            while not wait([result], KEEP_ALIVE_PERIOD).done:
                self.poll(0)
        return result.result()

    def send_command(self, command: int, *values: float) -> None:
        self.mav.command_long_send(*self.target, command, 0, *values, *(0.0,) * (7 - len(values)))

    def command(self, command: int, *values: float, timeout: float = REPLY_TIMEOUT) -> bool:
        """Whether the autopilot accepted it."""
        self._results.pop(command, None)
        self.until(lambda: command in self._results, timeout, lambda: self.send_command(command, *values))
        return self._results.get(command) in ACCEPTED

    def refused(self, command: int) -> bool:
        """Whether the autopilot said no to the last such command, as against saying nothing."""
        return command in self._results and self._results[command] not in ACCEPTED

    def read_parameters(self, *wanted: str | Sequence[str]) -> None:
        """Into `parameters`. A sequence holds the names that one parameter has in different releases."""
        groups = [(each,) if isinstance(each, str) else each for each in wanted]

        def unanswered() -> list[str]:
            return [name for names in groups if self.parameters.keys().isdisjoint(names) for name in names]

        def ask() -> None:
            for name in unanswered():
                self.mav.param_request_read_send(*self.target, name.encode(), -1)

        self.until(lambda: not unanswered(), REPLY_TIMEOUT, ask)

    def write_parameter(self, name: str, value: float) -> bool:
        """Whether the autopilot confirmed it. It must have been read before."""
        kind = self._parameter_types[name]
        encoded = struct.unpack("<f", struct.pack("<i", int(value)))[0] if self._is_bytewise(kind) else value
        stored = struct.unpack("<f", struct.pack("<f", value))[0]
        del self.parameters[name]
        return self.until(
            lambda: self.parameters.get(name) == stored,
            REPLY_TIMEOUT,
            lambda: self.mav.param_set_send(*self.target, name.encode(), encoded, kind),
        )

    def _is_bytewise(self, kind: int) -> bool:
        """PX4 puts an integer's bytes into the message's float, and ArduPilot its value."""
        is_px4 = self.latest["HEARTBEAT"].autopilot == mavlink.MAV_AUTOPILOT_PX4
        return is_px4 and kind != mavlink.MAV_PARAM_TYPE_REAL32

    def _keep_alive(self, has_new_state: bool) -> None:
        self._kept_alive = self.now()
        self.mav.heartbeat_send(
            mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, mavlink.MAV_STATE_ACTIVE
        )
        if has_new_state:
            # The answer repeats this stamp beside the time of its arrival, so one clock times the whole loop.
            self.mav.timesync_send(0, self._stamp)
        if self.setpoint:
            self.mav.send(self.setpoint)

    def _receive(self, message: Message) -> None:
        kind, sender = message.get_type(), (message.get_srcSystem(), message.get_srcComponent())
        if kind == "HEARTBEAT" and message.type == mavlink.MAV_TYPE_GCS:
            self.ground_stations.add(sender[0])
        elif kind == "HEARTBEAT" and not any(self.target) and message.autopilot != mavlink.MAV_AUTOPILOT_INVALID:
            self.target = sender
        if sender != self.target or not any(sender):
            return
        self._sequence += (message.get_seq() - self._sequence + 128) % 256 - 128
        match kind:
            case "COMMAND_ACK" if message.target_component in (0, self.mav.srcComponent):
                self._results[message.command] = message.result
            case "PARAM_VALUE":
                self._note_parameter(message)
            case "TIMESYNC" if message.tc1 and message.ts1 < 2**32:  # any other is not an answer to ours
                self._note_latency(message)
            case "STATUSTEXT" if message.severity <= mavlink.MAV_SEVERITY_WARNING:
                if (text := message.text.strip()) != self.complaint:
                    logger.warning("The autopilot says: %s", text)
                self.complaint = text
            case "ATTITUDE_QUATERNION" | "LOCAL_POSITION_NED":
                self._note_state(kind, message)
            case _ if self._sequence > self._sequences.get(kind, self._sequence - 1):  # neither late nor repeated
                self.latest[kind], self._sequences[kind] = message, self._sequence

    def _note_latency(self, answer: Message) -> None:
        """ArduPilot backdates the arrival by its port's speed, so the last state before the answer counts too."""
        arrivals = (answer.tc1 // 10**6, self._stamp or 0)
        self._latencies.append(max(_milliseconds_between(answer.ts1, each) for each in arrivals) / 1000)

    def _note_parameter(self, message: Message) -> None:
        value, kind = message.param_value, message.param_type
        if self._is_bytewise(kind):
            value = struct.unpack("<i", struct.pack("<f", value))[0]
        self.parameters[message.param_id], self._parameter_types[message.param_id] = value, kind

    def _note_state(self, kind: str, message: Message) -> None:
        stamp = message.time_boot_ms
        if kind not in self.latest or _milliseconds_between(self.latest[kind].time_boot_ms, stamp) > 0:
            self.latest[kind] = message
        if self._stamp is None:
            self._stamp = stamp
        elif (passed := _milliseconds_between(self._stamp, stamp)) > 0:
            self._stamp, self.clock = stamp, self.clock + passed / 1000


def _milliseconds_between(earlier: int, later: int) -> int:
    """Time stamps wrap at 32 bits."""
    return (later - earlier + 2**31) % 2**32 - 2**31


def _open(address: str) -> Any:
    """Only live links: given a file's name, pymavlink would replay it as a log, or run it."""
    try:
        if NETWORK_ADDRESS.fullmatch(address):
            return mavutil.mavlink_connection(address, retries=1)
        if serial := SERIAL_ADDRESS.fullmatch(address):
            import_extra("serial", "serial")
            return mavutil.mavserial(serial["device"], int(serial["baud"] or BAUD))
    except (OSError, OverflowError) as error:
        raise QuadmimicError(f"Cannot open {address}: {error}.") from None
    raise QuadmimicError(
        f"{address!r} is not an autopilot's address. "
        "Give one such as udpin:127.0.0.1:14540, udpout:127.0.0.1:14580, tcp:127.0.0.1:5762 or /dev/ttyAMA0,921600."
    )
