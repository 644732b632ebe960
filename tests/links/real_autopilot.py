"""A real autopilot's own simulator, behind the same interface as `TwinAutopilot`.

The simulators listen on every interface, so run them in a network namespace: see docs/autopilots.md.
"""

import fcntl
import math
import os
import select
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from twin_autopilot import METRES_A_DEGREE, MODES

from quadmimic.links.connection import Connection

VARIABLES = {"px4": "QUADMIMIC_PX4", "arducopter": "QUADMIMIC_ARDUCOPTER"}  # each names the simulator's binary
# Over real time, at most. PX4's MAVLink threads are outside its own lockstep, and fall behind on a loaded machine.
SPEED = os.environ.get("QUADMIMIC_SIMULATOR_SPEED", "1")
BOOT_TIMEOUT = 900  # s
INSTANCE = 10 + os.getpid() % 150  # PX4 locks a file for each, which a network namespace does not hide
COMPANION_PORT, PILOT_PORT = 14549, 18570 + INSTANCE


class RealAutopilot:
    """The pilot has a second link, which also brings the simulator's truth."""

    def __init__(self, kind, folder, rotors=4):
        self.kind, self.is_px4 = kind, kind == "px4"
        self.accuracy = 2.0 if self.is_px4 else 0.7  # m; the estimate of PX4's noisy simulator wanders by over 1 m
        self._socket, self._peer = socket.socket(type=socket.SOCK_DGRAM), None
        self._socket.bind(("127.0.0.1", COMPANION_PORT))
        self.pilot = Connection(f"{'udpout' if self.is_px4 else 'udpin'}:127.0.0.1:{PILOT_PORT}")
        self.pilot.mav.srcSystem = 200
        arguments, variables = self._launching(Path(os.environ[VARIABLES[kind]]).resolve(), rotors)
        with (folder / "console.txt").open("w") as console:
            self.process = subprocess.Popen(
                arguments, cwd=folder, env=os.environ | variables, stdout=console, stderr=console
            )
        self._truth = "HIL_STATE_QUATERNION" if self.is_px4 else "SIM_STATE"

    def _launching(self, binary, rotors):
        if self.is_px4:
            variables = {"PX4_SYS_AUTOSTART": {4: "10040", 6: "10044"}[rotors], "PX4_SIM_SPEED_FACTOR": SPEED}
            variables["PX4_PARAM_COM_OF_LOSS_T"] = "1"  # the stock value, which it would stretch by the speed
            return [binary, "-d", "-i", str(INSTANCE), binary.parents[1] / "etc"], variables
        defaults = binary.parents[3] / "Tools/autotest/default_params"
        files = [defaults / "copter.parm", *[defaults / "copter-hexa.parm"] * (rotors == 6)]
        return [
            binary, "--wipe", "--model", {4: "quad", 6: "hexa"}[rotors], "--speedup", SPEED,
            "--defaults", ",".join(map(str, files)),
            f"--serial0=udpclient:127.0.0.1:{COMPANION_PORT}", f"--serial1=udpclient:127.0.0.1:{PILOT_PORT}",
        ], {}  # fmt: skip

    def wait_until_booted(self):
        pilot, rates = self.pilot, {"ATTITUDE_QUATERNION": 100, self._truth: 50, "HEARTBEAT": 10}

        def ask():
            pilot.mav.param_request_read_send(*pilot.target, b"", 0)  # PX4 answers once it has booted
            for name, rate in rates.items():
                number = getattr(mavlink, f"MAVLINK_MSG_ID_{name}")
                pilot.send_command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, number, 1e6 / rate)

        pilot.until(lambda: "HEARTBEAT" in pilot.latest or self.process.poll() is not None, BOOT_TIMEOUT)
        assert "HEARTBEAT" in pilot.latest, "The simulator did not start. See its console.txt."
        assert pilot.until(lambda: pilot.latest.keys() >= rates.keys() and pilot.parameters, BOOT_TIMEOUT, ask)
        assert pilot.until(lambda: select.select([self._socket], [], [], 0)[0], BOOT_TIMEOUT)
        self._home = self._place()
        # Lockstep: Linux stops the simulator whenever it sends to the companion, and `exchange` lets it go on.
        fcntl.fcntl(self._socket, fcntl.F_SETOWN, self.process.pid)
        fcntl.fcntl(self._socket, fcntl.F_SETSIG, signal.SIGSTOP)
        fcntl.fcntl(self._socket, fcntl.F_SETFL, os.O_ASYNC)

    def close(self):
        self.process.kill()
        self.process.wait()
        self.pilot.close()
        self._socket.close()

    time = property(lambda self: self.pilot.clock)
    armed = property(lambda self: bool(self.pilot.latest["HEARTBEAT"].base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED))
    is_on_ground = property(lambda self: self.position[2] < 0.15)

    @property
    def mode(self):
        number = self.pilot.latest["HEARTBEAT"].custom_mode
        return next((name for name, each in MODES[self.kind].items() if each == number), hex(number))

    @property
    def position(self):
        """North, west and up."""
        across = -METRES_A_DEGREE * math.cos(math.radians(self._home[0]))
        return (self._place() - self._home) * (METRES_A_DEGREE, across, 1)

    @property
    def speed(self):
        truth = self.pilot.latest[self._truth]
        return (
            math.hypot(truth.vx, truth.vy, truth.vz) / 100 if self.is_px4 else math.hypot(truth.vn, truth.ve, truth.vd)
        )

    @property
    def tilt(self):
        truth = self.pilot.latest[self._truth]
        x, y = truth.attitude_quaternion[1:3] if self.is_px4 else (truth.q2, truth.q3)
        return math.degrees(2 * math.asin(min(math.hypot(x, y), 1)))

    @property
    def tilt_rates(self):
        truth = self.pilot.latest[self._truth]
        return (truth.rollspeed, truth.pitchspeed) if self.is_px4 else (truth.xgyro, truth.ygyro)

    def parameter(self, name):
        self.pilot.parameters.pop(name, None)
        self.pilot.mav.param_request_read_send(*self.pilot.target, name.encode(), -1)
        while name not in self.pilot.parameters:
            self.exchange([])
        return self.pilot.parameters[name]

    def set_mode(self, mode):
        number = MODES[self.kind][mode]
        values = (number >> 16 & 0xFF, number >> 24) if self.is_px4 else (number,)
        self.pilot.send_command(mavlink.MAV_CMD_DO_SET_MODE, 1, *values)

    def exchange(self, packets):
        for packet in packets if self._peer else ():
            self._socket.sendto(packet, self._peer)
        assert self.process.poll() is None, "The simulator has stopped."
        self.process.send_signal(signal.SIGCONT)
        select.select([self._socket], [], [], 0.1)
        self.pilot.poll(0)
        received = []
        while select.select([self._socket], [], [], 0)[0]:
            packet, self._peer = self._socket.recvfrom(65_536)
            received.append(packet)
        return received

    def _place(self):
        truth = self.pilot.latest[self._truth]
        if self.is_px4:
            return np.array([truth.lat / 1e7, truth.lon / 1e7, truth.alt / 1000])
        return np.array([truth.lat_int / 1e7, truth.lon_int / 1e7, truth.alt])
