"""The drone as its autopilot reports it, and setpoints for it, in our frames.

Our world is east, north and up, and our body forward, left and up. MAVLink's are north, east and down, and forward,
right and down.
"""

import math

from quadmimic.base.errors import QuadmimicError
from quadmimic.links.connection import Connection, Message, mavlink
from quadmimic.maths import FLOATS, ZERO, Vector, add, scale, subtract
from quadmimic.paths.geography import Place
from quadmimic.physics.rotations import compose, flip, flip_attitude, from_euler
from quadmimic.physics.state import Reference, State

STATE_RATE, STATUS_RATE = 100, 10  # Hz
NORTH = from_euler(FLOATS, 0.0, 0.0, math.pi / 2)
HEALTHY = (
    mavlink.ESTIMATOR_ATTITUDE | mavlink.ESTIMATOR_VELOCITY_HORIZ | mavlink.ESTIMATOR_VELOCITY_VERT
    | mavlink.ESTIMATOR_POS_VERT_ABS
)  # fmt: skip
HAS_POSITION = mavlink.ESTIMATOR_POS_HORIZ_REL | mavlink.ESTIMATOR_POS_HORIZ_ABS
IGNORE_POSITION, IGNORE_ACCELERATION, IGNORE_YAW = 0b111, 0b111 << 6, 1 << 10  # in a position setpoint's type_mask


class Vehicle:
    def __init__(self, connection: Connection, estimator_message: str) -> None:
        self._connection, self._latest, self._estimator_message = connection, connection.latest, estimator_message
        statuses = ("HEARTBEAT", "EXTENDED_SYS_STATE", "ATTITUDE_TARGET", "GLOBAL_POSITION_INT", estimator_message)
        self._rates = dict.fromkeys(("ATTITUDE_QUATERNION", "LOCAL_POSITION_NED"), STATE_RATE)
        self._rates |= dict.fromkeys(statuses, STATUS_RATE)
        self._ground: Vector = ZERO  # where our origin is in the autopilot's frame
        self._used = (-math.inf, -math.inf)  # the times of the attitude and position that were last taken

    def start_messages(self) -> None:
        """A refusal does no harm where the message comes anyway, so it is what arrives that is checked."""
        for name, rate in self._rates.items():
            self._connection.command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, _message_id(name), 1e6 / rate)

    def stop_messages(self) -> None:
        for name in self._rates:
            self._connection.send_command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, _message_id(name), 0)

    def missing_messages(self) -> list[str]:
        """Indoors there is no global position, and on the ground PX4 may have no attitude target."""
        return [name for name in self._rates if name not in {*self._latest, "GLOBAL_POSITION_INT", "ATTITUDE_TARGET"}]

    def find_ground(self) -> None:
        """Put z = 0 where the drone stands, or where it took off."""
        height = self.state().position[2]
        if not self.is_on_ground:
            known = self._latest.get("GLOBAL_POSITION_INT")
            height = height - known.relative_alt / 1000 if known else 0.0
        self._ground = add(self._ground, (0.0, 0.0, height))

    @property
    def is_armed(self) -> bool:
        return bool(self._latest["HEARTBEAT"].base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)

    @property
    def is_on_ground(self) -> bool:
        return (
            not self.is_armed or self._latest["EXTENDED_SYS_STATE"].landed_state == mavlink.MAV_LANDED_STATE_ON_GROUND
        )

    @property
    def has_estimate(self) -> bool:
        """Whether the estimator vouches for the whole state. Both autopilots' messages have these same flags."""
        flags = self._latest[self._estimator_message].flags
        return flags & HEALTHY == HEALTHY and bool(flags & HAS_POSITION)

    @property
    def own_thrust(self) -> float | None:
        """What the autopilot's own controller asks for, from 0 to 1."""
        return self._latest["ATTITUDE_TARGET"].thrust if "ATTITUDE_TARGET" in self._latest else None

    def place(self) -> Place:
        """The ground beneath it, taken to be level with its home."""
        known = self._latest.get("GLOBAL_POSITION_INT")
        if not known or not (known.lat or known.lon):
            raise QuadmimicError("The autopilot does not know its latitude and longitude. Give --here.")
        return Place(known.lat / 1e7, known.lon / 1e7, (known.alt - known.relative_alt) / 1000)

    def state(self) -> State:
        """At the time of the newest attitude. The position has a time of its own, and is carried to that."""
        attitude, local = self._latest["ATTITUDE_QUATERNION"], self._latest["LOCAL_POSITION_NED"]
        attitude_time, position_time = self._times()
        velocity = _swap((local.vx, local.vy, local.vz))
        position = add(_swap((local.x, local.y, local.z)), scale(velocity, attitude_time - position_time))
        quaternion = compose(NORTH, flip_attitude((attitude.q2, attitude.q3, attitude.q4, attitude.q1)))
        rates = flip((attitude.rollspeed, attitude.pitchspeed, attitude.yawspeed))
        return State(subtract(position, self._ground), quaternion, velocity, rates)

    def take_new_state(self) -> float | None:
        """The time of `state`, if both its halves are new since the last call and no newer attitude is due."""
        attitude_time, position_time = times = self._times()
        is_new = all(now > used + 1e-4 for now, used in zip(times, self._used, strict=True))
        if not is_new or position_time - attitude_time > 0.9 / STATE_RATE:
            return None
        self._used = times
        return attitude_time

    def send_rates(self, thrust: float, rates: Vector) -> None:
        self._connection.mav.set_attitude_target_send(
            0, *self._connection.target, mavlink.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE, (1, 0, 0, 0), *flip(rates),
            thrust,
        )  # fmt: skip

    def setpoint(self, target: Reference | None) -> Message:
        """For the autopilot's own position controller, which keeps its heading. None stops wherever it can."""
        ignored = IGNORE_YAW | (0 if target else IGNORE_POSITION | IGNORE_ACCELERATION)
        target = target or Reference()
        motion = (add(target.position, self._ground), target.velocity, target.acceleration)
        return self._connection.mav.set_position_target_local_ned_encode(
            0, *self._connection.target, mavlink.MAV_FRAME_LOCAL_NED, ignored,
            *(value for vector in motion for value in _swap(vector)), 0.0, 0.0,
        )  # fmt: skip

    def _times(self) -> tuple[float, float]:
        time_of = self._connection.time_of
        return time_of(self._latest["ATTITUDE_QUATERNION"]), time_of(self._latest["LOCAL_POSITION_NED"])


def _swap(vector: Vector) -> Vector:
    """Between north, east, down and east, north, up."""
    return vector[1], vector[0], -vector[2]


def _message_id(name: str) -> int:
    return getattr(mavlink, f"MAVLINK_MSG_ID_{name}")
