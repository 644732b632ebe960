"""What differs between PX4 and ArduCopter: their modes, their parameters, and what those must be for a safe flight."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from quadmimic.base.errors import QuadmimicError
from quadmimic.links.connection import Connection, Message, mavlink
from quadmimic.links.thrust import ThrustMapping
from quadmimic.maths import Vector
from quadmimic.physics.layouts import LAYOUTS, Layout, ardupilot_layout, px4_layout

# s for which an autopilot may go on with our last rates. At the stock 1 s or 3 s a drone turns over.
COMMAND_TIMEOUT = 0.2
# Where the parameters do not give the layout. Beneath a rate loop, only the number of rotors matters much.
LAYOUTS_BY_TYPE = {
    mavlink.MAV_TYPE_QUADROTOR: LAYOUTS["quad_x"],
    mavlink.MAV_TYPE_HEXAROTOR: LAYOUTS["hexa_x"],
    mavlink.MAV_TYPE_OCTOROTOR: LAYOUTS["octo_x"],
    mavlink.MAV_TYPE_DECAROTOR: None,
    mavlink.MAV_TYPE_DODECAROTOR: None,
}

logger = logging.getLogger(__name__)


class Setup(NamedTuple):
    """What an autopilot's parameters say of its drone."""

    layout: Layout | None
    hover_thrust: float  # from 0 to 1
    thrust_mapping: ThrustMapping
    max_rates: Vector  # rad/s
    slew_limits: Vector = (math.inf,) * 3  # rad/s² by which it lets commanded rates change
    command_lag: float = 0.0  # s, of its filter on commanded rates
    has_angle_boost: bool = False


class Change(NamedTuple):
    """A parameter that must be set before it is safe to fly."""

    name: str
    value: float
    was: float
    reason: str


class Autopilot(ABC):
    name: ClassVar[str]
    modes: ClassVar[Mapping[int, str]]  # by the heartbeat's custom_mode
    guided: ClassVar[str]  # the mode that follows our commands
    holds: ClassVar[tuple[str, ...]]  # to hand back to: the first that it accepts
    hovering: ClassVar[tuple[str, ...]]  # to take over from. In any other, something else is under way.
    estimator_message: ClassVar[str]

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @property
    def mode(self) -> str:
        number = self._connection.latest["HEARTBEAT"].custom_mode
        return self.modes.get(number, f"mode {number}")

    def mode_command(self, mode: str) -> tuple[float, ...]:
        """The values of MAV_CMD_DO_SET_MODE."""
        number = next(number for number, name in self.modes.items() if name == mode)
        return mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, *self._mode_values(number)

    @abstractmethod
    def read_setup(self) -> Setup: ...

    @abstractmethod
    def needed_changes(self) -> list[Change]: ...

    @abstractmethod
    def start_climb(self, height: float, hover: Message) -> bool:
        """Whether the armed drone will climb to `height` m above home. `hover` is a setpoint for that place."""

    def _mode_values(self, number: int) -> tuple[int, ...]:
        return (number,)

    def _read(self, stock: Mapping[str, float]) -> list[float]:
        """Parameters that describe the drone. One that this release lacks is taken to be as it is in others."""
        self._connection.read_parameters(*stock)
        for name in stock.keys() - self._connection.parameters.keys():
            logger.warning("%s has no parameter %s, so it is taken to be %g.", self.name, name, stock[name])
        return [self._connection.parameters.get(name, value) for name, value in stock.items()]

    def _require(self, *names: str) -> list[float]:
        """Parameters that keep the flight safe."""
        self._connection.read_parameters(*names)
        if missing := [name for name in names if name not in self._connection.parameters]:
            raise QuadmimicError(
                f"{self.name} did not answer for {', '.join(missing)}, so a flight cannot be made safe. "
                "Check that the link carries messages both ways, and that the firmware is a recent release."
            )
        return [self._connection.parameters[name] for name in names]


def _px4_mode(main: int, sub: int = 0) -> int:
    return main << 16 | sub << 24


class PX4(Autopilot):
    name = "PX4"
    modes: ClassVar = {
        _px4_mode(1): "Manual", _px4_mode(2): "Altitude", _px4_mode(3): "Position", _px4_mode(5): "Acro",
        _px4_mode(6): "Offboard", _px4_mode(7): "Stabilized", _px4_mode(4, 2): "Takeoff", _px4_mode(4, 3): "Hold",
        _px4_mode(4, 4): "Mission", _px4_mode(4, 5): "Return", _px4_mode(4, 6): "Land",
    }  # fmt: skip
    guided, holds, hovering = "Offboard", ("Hold", "Position"), ("Hold", "Position", "Altitude")
    estimator_message = "ESTIMATOR_STATUS"
    RETURN, LAND, HOLD = 3, 4, 5  # the values of COM_OBL_RC_ACT that need no pilot

    def read_setup(self) -> Setup:
        hover, curvature, rotors, _, *max_rates = self._read(
            {
                "MPC_THR_HOVER": 0.5, "THR_MDL_FAC": 0, "CA_ROTOR_COUNT": 0, "CA_AIRFRAME": 0,
                "MC_ROLLRATE_MAX": 220, "MC_PITCHRATE_MAX": 220, "MC_YAWRATE_MAX": 200,
            }
        )  # fmt: skip
        self._connection.read_parameters(
            *(f"CA_ROTOR{rotor}_{key}" for rotor in range(int(rotors)) for key in ("PX", "PY", "KM"))
        )
        return Setup(px4_layout(self._connection.parameters), hover, ThrustMapping(curvature), _limits(max_rates))

    def needed_changes(self) -> list[Change]:
        timeout, action = self._require("COM_OF_LOSS_T", "COM_OBL_RC_ACT")
        changes = _shorter_timeout("COM_OF_LOSS_T", timeout)
        if action not in (self.RETURN, self.LAND, self.HOLD):
            changes.append(Change("COM_OBL_RC_ACT", self.HOLD, action, "hold position if our commands stop"))
        return changes

    def start_climb(self, height: float, hover: Message) -> bool:
        self._connection.setpoint = hover  # its Takeoff mode would need a global position, which is lacking indoors
        return True

    def _mode_values(self, number: int) -> tuple[int, ...]:
        return number >> 16 & 0xFF, number >> 24


class ArduCopter(Autopilot):
    name = "ArduCopter"
    modes: ClassVar = {
        0: "Stabilize", 1: "Acro", 2: "AltHold", 3: "Auto", 4: "Guided", 5: "Loiter", 6: "RTL", 9: "Land",
        16: "PosHold", 17: "Brake", 21: "SmartRTL",
    }  # fmt: skip
    # Loiter would follow the throttle stick, wherever it has been left.
    guided, holds, hovering = "Guided", ("Brake",), ("Brake", "Loiter", "PosHold", "AltHold", "Guided")
    estimator_message = "EKF_STATUS_REPORT"
    THRUST_AS_THRUST = 8  # a bit of GUID_OPTIONS
    BRAKE, SHORTEST_GCS_TIMEOUT = 7, 2.0  # of FS_GCS_ENABLE; and s
    GCS_NAMES = ("MAV_GCS_SYSID", "SYSID_MYGCS")
    STOCK_SLEW_LIMITS: ClassVar = {"R": 1100.0, "P": 1100.0, "Y": 270.0}  # °/s²
    COMMAND_LAG = 0.03  # s, of its filters on commanded rates, besides ACRO_RP_RATE_TC

    def read_setup(self) -> Setup:
        hover, expo, spin_min, spin_max, boost, smoothing, *max_rates = self._read(
            {
                "MOT_THST_HOVER": 0.35, "MOT_THST_EXPO": 0.65, "MOT_SPIN_MIN": 0.15, "MOT_SPIN_MAX": 0.95,
                "ATC_ANGLE_BOOST": 1, "ACRO_RP_RATE_TC": 0,
                "ATC_RATE_R_MAX": 0, "ATC_RATE_P_MAX": 0, "ATC_RATE_Y_MAX": 0,
            }
        )  # fmt: skip
        slew_names = {axis: (f"ATC_ACC_{axis}_MAX", f"ATC_ACCEL_{axis}_MAX") for axis in self.STOCK_SLEW_LIMITS}
        self._connection.read_parameters("FRAME_CLASS", "FRAME_TYPE", *slew_names.values())
        parameters = self._connection.parameters
        # The newer name is in °/s², and the older in hundredths of that.
        slew_limits = [
            parameters.get(newer, parameters.get(older, 100 * self.STOCK_SLEW_LIMITS[axis]) / 100)
            for axis, (newer, older) in slew_names.items()
        ]
        return Setup(
            ardupilot_layout(parameters), hover, ThrustMapping(expo, spin_min, spin_max), _limits(max_rates),
            _limits(slew_limits), self.COMMAND_LAG + smoothing, bool(boost),
        )  # fmt: skip

    def needed_changes(self) -> list[Change]:
        options, timeout, feeds_forward, failsafe, failsafe_timeout = self._require(
            "GUID_OPTIONS", "GUID_TIMEOUT", "ATC_RATE_FF_ENAB", "FS_GCS_ENABLE", "FS_GCS_TIMEOUT"
        )
        changes = _shorter_timeout("GUID_TIMEOUT", timeout)
        if (wanted := int(options) | self.THRUST_AS_THRUST) != options:
            changes.append(Change("GUID_OPTIONS", wanted, options, "take thrust as thrust, not as a climb rate"))
        if not feeds_forward:
            changes.append(Change("ATC_RATE_FF_ENAB", 1, feeds_forward, "follow commanded rates at once"))
        # After GUID_TIMEOUT it only levels, and drifts on. What stops it is the ground station's failsafe.
        if not failsafe:
            changes.append(Change("FS_GCS_ENABLE", self.BRAKE, failsafe, "brake if our heartbeat stops"))
        if failsafe_timeout > self.SHORTEST_GCS_TIMEOUT:
            changes.append(Change("FS_GCS_TIMEOUT", self.SHORTEST_GCS_TIMEOUT, failsafe_timeout, "and do so soon"))
        self._speak_as_ground_station()
        return changes

    def start_climb(self, height: float, hover: Message) -> bool:
        self._connection.setpoint = None  # any setpoint would end the take-off
        return self._connection.command(mavlink.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, height)

    def _speak_as_ground_station(self) -> None:
        """The failsafe listens for the heartbeat of one system ID."""
        connection = self._connection
        connection.read_parameters(self.GCS_NAMES)
        for name in connection.parameters.keys() & self.GCS_NAMES:
            connection.mav.srcSystem = int(connection.parameters[name])
        if connection.mav.srcSystem in connection.ground_stations:
            logger.warning(
                "A ground station has system ID %d too. While it runs, ArduCopter will level but not brake if this "
                "program dies. Give the ground station another ID.",
                connection.mav.srcSystem,
            )


def identify(connection: Connection) -> Autopilot:
    heartbeat = connection.find_autopilot()
    kinds = {mavlink.MAV_AUTOPILOT_PX4: PX4, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA: ArduCopter}
    if heartbeat.autopilot not in kinds:
        raise QuadmimicError(f"The autopilot on {connection.address} is neither PX4 nor ArduPilot.")
    if heartbeat.type not in LAYOUTS_BY_TYPE:
        raise QuadmimicError(f"The vehicle on {connection.address} is no multirotor: its MAV_TYPE is {heartbeat.type}.")
    return kinds[heartbeat.autopilot](connection)


def _shorter_timeout(name: str, timeout: float) -> list[Change]:
    """Up to half as long again will do, which also allows for single precision."""
    change = Change(name, COMMAND_TIMEOUT, timeout, "do not go on turning if our commands stop")
    return [change] if timeout > 1.5 * COMMAND_TIMEOUT + 1e-6 else []


def _limits(degrees: list[float]) -> Vector:
    """In radians. A limit of 0 is none."""
    roll, pitch, yaw = (math.radians(each) or math.inf for each in degrees)
    return roll, pitch, yaw
