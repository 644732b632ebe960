"""The twin behind MAVLink, with as much of PX4's and ArduCopter's behaviour as a companion computer meets.

It shares no code with the link, so that a mistake in a frame, a unit or a mode number is not made on both sides.
"""

import math
import struct

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from quadmimic.maths import FLOATS
from quadmimic.physics import twin
from quadmimic.physics.airframe import GRAVITY, load_airframe
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.plant import Plant, Push
from quadmimic.physics.rotations import frame, from_euler, to_body
from quadmimic.physics.state import State, ThrustAndRates

RATE = 100  # Hz
HOME = (47.397742, 8.545594)  # degrees
METRES_A_DEGREE = 111_195
HOVER_THRUST = 0.42  # not what the parameters say
ORIGIN = np.array([3.0, -2.0, 5.0])  # of the twin's north, west and up, in the local frame's north, east and down
FLIP = np.array([1, -1, -1])
PX4_ROTORS = [(1, 1, 0.05), (-1, -1, 0.05), (1, -1, -0.05), (-1, 1, -0.05)]
STOCK = {
    "px4": {
        "COM_OF_LOSS_T": 1.0, "COM_OBL_RC_ACT": 0, "MPC_THR_HOVER": 0.5, "THR_MDL_FAC": 0.0, "CA_AIRFRAME": 0,
        "CA_ROTOR_COUNT": 4, "MC_ROLLRATE_MAX": 220.0, "MC_PITCHRATE_MAX": 220.0, "MC_YAWRATE_MAX": 200.0,
        **{
            f"CA_ROTOR{rotor}_{key}": float(value)
            for rotor, values in enumerate(PX4_ROTORS)
            for key, value in zip(("PX", "PY", "KM"), values, strict=True)
        },
    },
    "arducopter": {
        "GUID_OPTIONS": 0, "GUID_TIMEOUT": 3.0, "FS_GCS_ENABLE": 0, "FS_GCS_TIMEOUT": 5.0, "MAV_GCS_SYSID": 250,
        "FRAME_CLASS": 1, "FRAME_TYPE": 1, "MOT_THST_HOVER": 0.35, "MOT_THST_EXPO": 0.65, "MOT_SPIN_MIN": 0.15,
        "MOT_SPIN_MAX": 0.95, "ATC_ANGLE_BOOST": 1, "ATC_RATE_FF_ENAB": 1, "ACRO_RP_RATE_TC": 0.0,
        "ATC_ACC_R_MAX": 1100.0, "ATC_ACC_P_MAX": 1100.0, "ATC_ACC_Y_MAX": 270.0,
        "ATC_RATE_R_MAX": 0.0, "ATC_RATE_P_MAX": 0.0, "ATC_RATE_Y_MAX": 0.0,
    },
}  # fmt: skip
MODES = {
    "px4": {"guided": 0x0006_0000, "hold": 0x0304_0000, "land": 0x0604_0000, "pilot": 0x0003_0000},
    "arducopter": {"guided": 4, "hold": 17, "land": 9, "pilot": 5},
}


class TwinAutopilot:
    accuracy = 0.7  # m, of where it lands

    def __init__(self, kind):
        self.kind, self.is_px4, self.parameters = kind, kind == "px4", dict(STOCK[kind])
        airframe = load_airframe("x500")
        loop = RateLoop.for_airframe(airframe)
        self.plant = Plant(airframe, rate_loop=loop.as_px4() if self.is_px4 else loop.as_arducopter())
        self.drone = twin.launch(self.plant, State((0.0, 0.0, airframe.body_height / 2), from_euler(FLOATS, 0, 0, 2.0)))
        self.mav = mavlink.MAVLink(self, 7, 1)
        self.time, self.mode, self.armed, self.estimator_flags, self.wind = 0.0, "hold", False, 0b111111, 0.0
        self._ticks, self._sent, self._periods = 0, [], {mavlink.MAVLINK_MSG_ID_HEARTBEAT: RATE}
        self._goal = self._rates = None  # of its own controller, in the twin's frame; or the companion's command
        self._setpoint_time = self._heartbeat_time = -math.inf
        self._trim, self._thrust = np.zeros(3), 0.0

    position = property(lambda self: np.array(self.drone.state.position))
    speed = property(lambda self: math.hypot(*self.drone.state.velocity))
    tilt = property(lambda self: math.degrees(math.acos(min(frame(self.drone.state.quaternion)[2][2], 1))))
    is_on_ground = property(lambda self: self.position[2] < self.plant.airframe.body_height / 2 + 0.01)

    def parameter(self, name):
        return self.parameters[name]

    def set_mode(self, mode):
        if mode != self.mode:
            self.mode, self._goal, self._rates = mode, None, None

    def hover_at(self, height):
        self.armed = True
        self.drone = self.drone._replace(state=self.drone.state._replace(position=(0.0, 0.0, height)))

    def write(self, packet):
        self._sent.append(bytes(packet))

    def exchange(self, packets):
        """Take in these, move on by one period, and return those sent."""
        for packet in packets:
            for message in self.mav.parse_buffer(packet) or ():
                getattr(self, f"_on_{message.get_type().lower()}")(message)
        self._failsafes()
        self.armed &= not (self.mode == "land" and self.is_on_ground)
        if self.armed:
            command = self._rates or self._own_command()
            self.drone = twin.step(FLOATS, self.plant, self.drone, command, RATE, Push((self.wind, 0.0, 0.0)))
        self._ticks += 1
        self.time = self._ticks / RATE
        for message, period in self._periods.items():
            if self._ticks % period == 0:
                getattr(self, f"_send_{mavlink.mavlink_map[message].msgname.lower()}")()
        sent, self._sent = self._sent, []
        return sent

    @property
    def _stamp(self):
        return (2**32 - 8000 + round(1000 * self.time)) % 2**32  # it wraps in flight

    def _failsafes(self):
        silence, parameters = self.time - self._setpoint_time, self.parameters
        if self.mode != "guided" or not self.armed:
            return
        if self.is_px4 and silence > parameters["COM_OF_LOSS_T"]:
            self.set_mode("hold" if parameters["COM_OBL_RC_ACT"] == 5 else "pilot")
        elif not self.is_px4:
            if self._rates and silence > parameters["GUID_TIMEOUT"]:
                self._rates, self._goal = None, "level"
            if parameters["FS_GCS_ENABLE"] and self.time - self._heartbeat_time > parameters["FS_GCS_TIMEOUT"]:
                self.set_mode("hold")

    def _own_command(self):
        state, velocity = self.drone.state, np.array(self.drone.state.velocity)
        wanted = np.array([0, 0, -1.0 * (self.mode == "land")])
        if isinstance(self._goal, np.ndarray):
            wanted = np.clip((self._goal - self.position), -1.5, 1.5)
        error = (wanted - velocity) * ((0, 0, 1) if isinstance(self._goal, str) else 1)
        self._trim += np.clip(error, -0.3, 0.3) * (1 / RATE, 1 / RATE, 0)
        x, y, z = to_body(
            axes := frame(state.quaternion), np.clip((1.5, 1.5, 4) * error, -3, 3) + self._trim + (0, 0, GRAVITY)
        )
        thrust = float(z if self.is_px4 else z * axes[2][2])
        self._thrust = thrust / GRAVITY * HOVER_THRUST
        return ThrustAndRates(thrust, (float(-4 * y / math.hypot(x, y, z)), float(4 * x / math.hypot(x, y, z)), 0.0))

    def _on_heartbeat(self, message):
        if message.get_srcSystem() == self.parameters.get("MAV_GCS_SYSID"):
            self._heartbeat_time = self.time

    def _on_timesync(self, message):
        self.mav.timesync_send((2**32 + self._stamp) * 10**6, message.ts1)

    def _on_param_request_read(self, message):
        if (value := self.parameters.get(message.param_id)) is not None:
            kind = mavlink.MAV_PARAM_TYPE_INT32 if isinstance(value, int) else mavlink.MAV_PARAM_TYPE_REAL32
            if self.is_px4 and isinstance(value, int):
                (value,) = struct.unpack("f", struct.pack("i", value))
            self.mav.param_value_send(message.param_id.encode(), value, kind, len(self.parameters), 0)

    def _on_param_set(self, message):
        value, kind = message.param_value, type(self.parameters[message.param_id])
        if self.is_px4 and kind is int:
            (value,) = struct.unpack("i", struct.pack("f", value))
        self.parameters[message.param_id] = kind(value)
        self._on_param_request_read(message)

    def _on_command_long(self, message):
        accepted = True
        match message.command:
            case mavlink.MAV_CMD_SET_MESSAGE_INTERVAL if message.param2:
                self._periods[int(message.param1)] = round(message.param2 * RATE / 1e6)
            case mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
                self.armed = bool(message.param1) or not self.is_on_ground
            case mavlink.MAV_CMD_NAV_TAKEOFF:
                self._goal = self.position * (1, 1, 0) + (0, 0, message.param7)
            case mavlink.MAV_CMD_DO_SET_MODE:
                number = int(message.param2) << 16 | int(message.param3) << 24 if self.is_px4 else message.param2
                mode = next(name for name, each in MODES[self.kind].items() if each == number)
                accepted = not (self.is_px4 and mode == "guided" and self.time - self._setpoint_time > 0.2)
                self.set_mode(mode if accepted else self.mode)
        result = mavlink.MAV_RESULT_ACCEPTED if accepted else mavlink.MAV_RESULT_TEMPORARILY_REJECTED
        self.mav.command_ack_send(message.command, result)

    def _on_set_position_target_local_ned(self, message):
        self._setpoint_time = self.time
        if self.mode == "guided" and (self.is_px4 or not self.is_on_ground):
            goal = ((message.x, message.y, message.z) - ORIGIN) * FLIP
            self._rates, self._goal = None, None if message.type_mask & 1 else goal

    def _on_set_attitude_target(self, message):
        self._setpoint_time = self.time
        assert message.type_mask == 128 and (self.is_px4 or self.parameters["GUID_OPTIONS"] & 8)
        if self.mode == "guided":
            rates = (message.body_roll_rate, -message.body_pitch_rate, -message.body_yaw_rate)
            self._rates = ThrustAndRates(message.thrust / HOVER_THRUST * GRAVITY, rates)

    def _send_heartbeat(self):
        autopilot = mavlink.MAV_AUTOPILOT_PX4 if self.is_px4 else mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
        base_mode = 1 | mavlink.MAV_MODE_FLAG_SAFETY_ARMED * self.armed
        self.mav.heartbeat_send(mavlink.MAV_TYPE_QUADROTOR, autopilot, base_mode, MODES[self.kind][self.mode], 4)

    def _send_attitude_quaternion(self):
        state = self.drone.state
        x, y, z, w = state.quaternion
        self.mav.attitude_quaternion_send(self._stamp, w, x, -y, -z, *FLIP * state.body_rates)

    def _send_local_position_ned(self):
        self.mav.local_position_ned_send(self._stamp, *ORIGIN + FLIP * self.position, *FLIP * self.drone.state.velocity)

    def _send_global_position_int(self):
        north, west, up = self.position
        latitude = HOME[0] + north / METRES_A_DEGREE
        longitude = HOME[1] - west / METRES_A_DEGREE / math.cos(math.radians(HOME[0]))
        height = round(1000 * (up - self.plant.airframe.body_height / 2))
        self.mav.global_position_int_send(
            self._stamp, round(1e7 * latitude), round(1e7 * longitude), 488_000 + height, height, 0, 0, 0, 0
        )

    def _send_extended_sys_state(self):
        self.mav.extended_sys_state_send(0, 1 if self.is_on_ground else 2)

    def _send_attitude_target(self):
        self.mav.attitude_target_send(self._stamp, 0, (1, 0, 0, 0), 0, 0, 0, self._thrust)

    def _send_estimator_status(self):
        self.mav.estimator_status_send(0, self.estimator_flags, *[0] * 8)

    def _send_ekf_status_report(self):
        self.mav.ekf_status_report_send(self.estimator_flags, *[0] * 5)
