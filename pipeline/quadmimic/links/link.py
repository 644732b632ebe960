"""Taking a hovering drone from its autopilot, flying it on thrust and body rates, and giving it back."""

import logging
import math
import statistics
from array import array
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NoReturn, Protocol, Self

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.interface import Controller
from quadmimic.control.supervisor import Verdict
from quadmimic.links import preflight
from quadmimic.links.autopilots import identify
from quadmimic.links.connection import REPLY_TIMEOUT, Connection, mavlink
from quadmimic.links.flight import FADE_TIME, LOG_COLUMNS, Flight, Sample
from quadmimic.links.vehicle import STATE_RATE, Vehicle
from quadmimic.links.velocity import Vibration
from quadmimic.maths import FLOATS, Vector, length, wrap_angle
from quadmimic.paths.limits import Limits
from quadmimic.paths.route import Route
from quadmimic.physics.airframe import GRAVITY, load_airframe
from quadmimic.physics.autopilot import angle_boost
from quadmimic.physics.rotations import frame, heading, up_axis
from quadmimic.physics.state import Command, MotorCommands, Reference, State, ThrustAndRates
from quadmimic.physics.typical import SQUARE_LAW

GENTLE = Limits(speed=2.0, tilt=math.radians(20), body_rate=math.radians(120))
SILENCE = 0.5  # s without a state, on our own clock. The autopilot has stopped following us well before.
HOVER_SPEED, HOVER_TILT, HOVER_TIME = 0.7, math.radians(20), 1.5  # m/s, rad and s; a noisy estimate alone shows 0.5
ARRIVED = 0.25  # m from the height of a take-off
ARMING_TIMEOUT, HOVER_TIMEOUT = 20.0, 30.0  # s
SLOWEST_CLIMB = 0.2  # m/s, up or down, below which the autopilot is given up on
LEAST_HOVER_THRUST = 0.4  # of what its parameters say. With less, something else bears the drone.
SHORTEST_LEG = 1.0  # s, on the way to a route
REASONS = {
    Verdict.BAD_INPUT: "the state, target or command is not finite",
    Verdict.STRAYED: "it strayed from its target",
    Verdict.TILTED: "it was tilting too far",
    Verdict.STALE: "its state stopped arriving",
}

logger = logging.getLogger(__name__)


class HandedBack(Exception):
    """The link no longer flies the drone. The message says why, and who does."""


class Path(Protocol):
    @property
    def duration(self) -> float: ...

    def at(self, time: float) -> Reference: ...


class Link:
    """A PX4 or ArduCopter multirotor. Use it in a `with` block: leaving the block, for any reason, hands it back.

    Positions are in the autopilot's local frame, as east, north and up, with z = 0 on the ground at its home.
    Make controllers for `airframe` once it hovers: until its vibration has been measured, that is a cautious one.

    Args:
        address: Such as "udpin:127.0.0.1:14540", "tcp:127.0.0.1:5762" or "/dev/ttyAMA0,921600".
        limits: What routes should keep to. It hands back at 10° past the tilt.
        airframe: A file is not needed. One adds the drag and the ESCs' thrust curve, and any greater sluggishness.
        set_parameters: Change the settings that would make a flight unsafe, and put them back on closing.
    """

    def __init__(
        self, address: str, *, limits: Limits = GENTLE, airframe: Any = None, set_parameters: bool = False
    ) -> None:
        self.limits, self._stated = limits, None if airframe is None else load_airframe(airframe)
        self._modes: set[str] = set()  # those that we have put it in. Any other is the pilot's or a failsafe's.
        self._stopped = ""  # why we may never command it again
        self._flight: Flight | None = None  # while we fly it
        self._log = array("d")
        with ExitStack() as closing:
            self.connection = connection = Connection(address)
            closing.callback(connection.close)
            self.autopilot = identify(connection)
            changes = self.autopilot.needed_changes()
            if not set_parameters:
                preflight.refuse_unsafe(self.autopilot, changes)
            self.setup = self.autopilot.read_setup()
            self.vehicle = Vehicle(connection, self.autopilot.estimator_message)
            closing.callback(self.vehicle.stop_messages)
            self.vehicle.start_messages()
            preflight.wait_for_estimate(connection, self.vehicle)
            preflight.measure_link(connection, self.vehicle)
            self.vehicle.find_ground()
            self.airframe = preflight.as_commanded(connection, self.setup, self._stated, preflight.STRONG_VIBRATION)
            self.hover_thrust = self.setup.hover_thrust
            logger.info("Found %s, with %d rotors.", self.autopilot.name, len(self.airframe.rotors))
            for change in changes:
                closing.enter_context(preflight.changed(connection, change))
            closing.callback(self.hand_back)
            self._closing = closing.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Hand the drone back, put its parameters back, and disconnect."""
        self._closing.close()

    @property
    def state(self) -> State:
        self.connection.poll(0)
        return self.vehicle.state()

    @property
    def log(self) -> np.ndarray:
        """[commands sent, `LOG_COLUMNS`]."""
        return np.array(self._log).reshape(-1, len(LOG_COLUMNS))

    def take_off(self, height: float = 2.0) -> None:
        """Arm, and have the autopilot climb to `height` m and hold there. Nothing else ever arms the drone."""
        self.connection.poll(0)
        if not self.vehicle.is_on_ground:
            raise QuadmimicError("The drone is in the air already.")
        if not ARRIVED < height < math.inf:
            raise QuadmimicError(f"A take-off must climb more than {ARRIVED:g} m, not {height:g}.")
        self._settle_ground()
        east, north, _ = position = self.state.position
        self._guide(position)
        self._arm()
        logger.info("Armed. %s is climbing to %.1f m.", self.autopilot.name, height)
        self.autopilot.start_climb(height, self.vehicle.setpoint(Reference((east, north, height))))
        if not self._wait(
            lambda state, _: abs(state.position[2] - height) < ARRIVED and length(FLOATS, state.velocity) < HOVER_SPEED,
            HOVER_TIMEOUT + height / SLOWEST_CLIMB,
            lasting=HOVER_TIME / 3,
        ):
            self._give_up(f"it did not reach {height:g} m")
        self.hand_back()
        self.wait_for_hover()

    def wait_for_hover(self) -> State:
        """Return once the drone hangs still. That measures `hover_thrust`, and the vibration for `airframe`."""
        self.connection.poll(0)
        if self.vehicle.is_on_ground:
            raise QuadmimicError("The drone is on the ground. Take off and hover first, or give --arm (take_off()).")
        thrusts: list[float | None] = []
        vibration = Vibration()

        def is_hovering(state: State, dt: float) -> bool:
            vibration.update(state.velocity, dt)
            if self._is_hovering(state):
                thrusts.append(self.vehicle.own_thrust)
            else:
                thrusts.clear()
            return bool(thrusts)

        if not self._wait(is_hovering, HOVER_TIMEOUT, lasting=HOVER_TIME):
            raise QuadmimicError(
                f"The link takes over only from a hover, in one of the modes {', '.join(self.autopilot.hovering)}. "
                f"The drone is in {self.autopilot.mode}, at {length(FLOATS, self.state.velocity):.1f} m/s."
            )
        self.hover_thrust = statistics.fmean(list(filter(None, thrusts)) or [self.hover_thrust])
        if self.hover_thrust < LEAST_HOVER_THRUST * self.setup.hover_thrust:
            raise QuadmimicError(
                f"The drone seems to hover on a thrust of {self.hover_thrust:.2f}, where its parameters say "
                f"{self.setup.hover_thrust:.2f}. If it is really in the air, correct MPC_THR_HOVER or MOT_THST_HOVER."
            )
        self.airframe = preflight.as_commanded(self.connection, self.setup, self._stated, vibration.density)
        return self.state

    def take_over(self) -> State:
        """Wait for a hover, and return its state. From now on, `send` must follow each `read` at once."""
        self.wait_for_hover()
        return self._begin()

    def read(self) -> Sample:
        """Wait for the next state."""
        flight = self._flying()
        time = self._next_state()
        return flight.take_in(self.vehicle.state(), time, self.connection.latency or 0.0)

    def send(self, command: Command | MotorCommands, target: Reference) -> None:
        """Answer the last `read`, unless the drone is better off with its autopilot: that raises `HandedBack`."""
        flight, latency = self._flying(), self.connection.latency or 0.0
        if not isinstance(command, ThrustAndRates):
            raise QuadmimicError('An autopilot takes thrust and body rates. Make the controller with output="rates".')
        if (verdict := flight.judge(command, target)) != Verdict.FLYING:
            self._give_up(REASONS[verdict])
        if not self.vehicle.has_estimate:
            self._give_up("its estimator lost the position")
        if latency > preflight.MAX_LATENCY:
            self._give_up(f"the link's latency rose to {1000 * latency:.0f} ms")
        command = flight.shaped(command)
        self.connection.setpoint = None
        self.vehicle.send_rates(self._thrust_for(command.thrust, flight.sample.state), command.body_rates)
        self._log.extend(flight.row(target))

    def fly(self, controller: Controller, route: Path) -> None:
        """Take over, fly to the start of a `Route` and along it, and hand back."""
        hover = self.wait_for_hover()
        # Planning and the first step take longer than the autopilot would wait for a command.
        approach = self.connection.meanwhile(lambda: _approach(hover, route.at(0.0), self.limits))
        self.connection.meanwhile(lambda: controller.step(hover, approach.at(0.0), 1 / STATE_RATE))
        controller.reset()
        if not self._is_hovering(self.state):
            self.wait_for_hover()
        self._begin()
        try:
            while (time := (sample := self.read()).time - approach.duration) < route.duration:
                target = approach.at(sample.time) if time < 0 else route.at(time)
                self.send(controller.step(sample.state, target, sample.dt), target)
        finally:
            self.hand_back()

    def hand_back(self) -> None:
        """Have the autopilot stop and hold its position. It does nothing unless the autopilot is following us."""
        self._flight = None
        if self.autopilot.guided not in self._modes or self._is_stopped():
            return
        if self.vehicle.is_on_ground and self.vehicle.is_armed:
            self.connection.command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, timeout=SILENCE)
        self.connection.setpoint = self.vehicle.setpoint(None)  # this acts sooner than a change of mode
        self.connection.mav.send(self.connection.setpoint)
        for mode in self.autopilot.holds:
            if (is_held := self._switch(mode, SILENCE)) or not self.connection.refused(mavlink.MAV_CMD_DO_SET_MODE):
                break
        if not (is_held or self._stopped):
            self._stopped = f"{self.autopilot.name} did not confirm a hold, and is left to its own failsafe."
            logger.warning(self._stopped)
        self.connection.setpoint = None

    def land(self) -> None:
        """Have the autopilot land where it is, and wait until it has disarmed."""
        self.hand_back()
        height = abs(self.state.position[2])
        if not self._switch("Land"):
            raise HandedBack(
                self._stopped or f"{self.autopilot.name} refused to land, and is in {self.autopilot.mode}."
            )
        logger.info("%s is landing.", self.autopilot.name)
        if not self._wait(lambda *_: not self.vehicle.is_armed, HOVER_TIMEOUT + height / SLOWEST_CLIMB):
            raise HandedBack(f"{self.autopilot.name} is still landing.")

    def _is_hovering(self, state: State) -> bool:
        is_still = length(FLOATS, state.velocity) < HOVER_SPEED and _upright(state) > math.cos(HOVER_TILT)
        return is_still and self.autopilot.mode in self.autopilot.hovering and self.vehicle.has_estimate

    def _begin(self) -> State:
        self._guide(self.state.position)
        self._flight = Flight(hover := self.state, self.setup, self.limits, self.connection.latency or 0.0)
        logger.info("Took over, at a hover thrust of %.2f.", self.hover_thrust)
        return hover

    def _thrust_for(self, acceleration: float, state: State) -> float:
        """From m/s² to the message's `thrust`. Without a curve, the autopilot's own is trusted to make it linear."""
        load, stated, mapping = acceleration / GRAVITY, self._stated, self.setup.thrust_mapping
        if stated and stated.thrust_curve != SQUARE_LAW:
            load = mapping.for_acceleration(stated, acceleration) / mapping.for_acceleration(stated, GRAVITY)
        thrust = FLOATS.clip(load * self.hover_thrust, 0.0, 1.0)
        return thrust / angle_boost(FLOATS, _upright(state)) if self.setup.has_angle_boost else thrust

    def _arm(self) -> None:
        """An autopilot may need a few seconds more than its estimator does."""
        started = self.connection.now()
        while not self.connection.command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1):
            if max(self.connection.since(started)) > ARMING_TIMEOUT:
                raise QuadmimicError(f"{self.autopilot.name} refused to arm. {self.connection.complaint}")
            self._wait(lambda *_: False, 1.0)
        self._wait(lambda *_: self.vehicle.is_armed, REPLY_TIMEOUT)

    def _settle_ground(self) -> None:
        """Just after a landing the estimated height wanders. Climbing from a wrong one may never leave the ground."""

        def is_steady(state: State, _: float) -> bool:
            if abs(state.position[2]) > ARRIVED:
                self.vehicle.find_ground()
            return abs(state.position[2]) <= ARRIVED

        if not self._wait(is_steady, HOVER_TIMEOUT, lasting=2 * HOVER_TIME):
            raise QuadmimicError("The estimated height is not steady on the ground. Let the estimator settle.")

    def _guide(self, position: Vector) -> None:
        """Enter the mode that follows us, with the autopilot's own controller holding `position`."""
        self._modes = self._modes or {self.autopilot.mode}
        self.connection.setpoint = self.vehicle.setpoint(Reference(position))
        self._wait(lambda *_: False, SILENCE)  # PX4 refuses the mode until setpoints are coming
        if not self._switch(self.autopilot.guided):
            self.connection.setpoint = None
            if self._stopped:
                raise HandedBack(self._stopped)
            raise QuadmimicError(f"{self.autopilot.name} refused {self.autopilot.guided}. {self.connection.complaint}")

    def _switch(self, mode: str, timeout: float = REPLY_TIMEOUT) -> bool:
        if self._is_stopped():
            return False
        self._modes = {self.autopilot.mode, mode}
        if self.connection.command(mavlink.MAV_CMD_DO_SET_MODE, *self.autopilot.mode_command(mode), timeout=timeout):
            self.connection.until(lambda: self.autopilot.mode == mode or self._is_stopped(), REPLY_TIMEOUT)
        if self.autopilot.mode == mode:
            self._modes = {mode}
        return self.autopilot.mode == mode

    def _is_stopped(self) -> bool:
        """Whether the pilot or a failsafe has changed the mode, now or before. PX4 changes it on disarming too."""
        mode = self.autopilot.mode
        if self._modes == {"Land"} and not self.vehicle.is_armed:
            self._modes = set()
        if self._modes and mode not in self._modes and not self._stopped:
            self._stopped = f"The pilot or a failsafe changed the mode to {mode}, so the link has stopped."
            self._flight = self.connection.setpoint = None
        return bool(self._stopped)

    def _flying(self) -> Flight:
        if self._stopped:
            raise HandedBack(self._stopped)
        if self._flight is None:
            raise QuadmimicError("The autopilot has the drone. Call take_over() first.")
        return self._flight

    def _next_state(self) -> float:
        """Wait for a new state, and return its time."""
        self.connection.poll(0)
        started = self.connection.now()
        while not self._is_stopped():
            if (time := self.vehicle.take_new_state()) is not None:
                return time
            if self.connection.since(started).wall > SILENCE:
                self._give_up(REASONS[Verdict.STALE])
            self.connection.poll()
        raise HandedBack(self._stopped)

    def _wait(self, holds: Callable[[State, float], bool], timeout: float, lasting: float = 0.0) -> bool:
        """Watch each state while the autopilot flies, until something `holds` for `lasting` s on its clock."""
        time, waited, held = self._next_state(), 0.0, 0.0
        while waited < timeout:
            last, time = time, self._next_state()
            dt = min(time - last, SILENCE)  # what we did not see, while the caller was busy, does not count
            waited, held = waited + dt, held + dt if holds(self.vehicle.state(), dt) else 0.0
            if held > lasting:
                return True
        return False

    def _give_up(self, reason: str) -> NoReturn:
        self.hand_back()
        holder = self._stopped or f"{self.autopilot.name} has it, in {self.autopilot.mode}."
        raise HandedBack(f"Handed the drone back, because {reason}. {holder}")


def _approach(hover: State, start: Reference, limits: Limits) -> Route:
    """From a hover to the start of a route, climbing first or descending last, and turning the short way."""
    points, rise = [hover.position, start.position], start.position[2] - hover.position[2]
    if abs(rise) > 2 * ARRIVED:
        points.insert(
            1, (*hover.position[:2], start.position[2]) if rise > 0 else (*start.position[:2], hover.position[2])
        )
    yaw = heading(FLOATS, frame(hover.quaternion))
    yaws = np.linspace(yaw, yaw + wrap_angle(FLOATS, start.yaw - yaw), len(points))
    # A leg of millimetres, flown as fast as the limits allow, would be a jolt.
    speeds = (np.linalg.norm(np.diff(points, axis=0), axis=1) / SHORTEST_LEG).clip(1e-3, limits.speed or GENTLE.speed)
    return Route(points, limits, yaw=yaws, speeds=speeds, holds=[FADE_TIME] + [0] * len(speeds))


def _upright(state: State) -> float:
    """The cosine of the tilt."""
    return up_axis(state.quaternion)[2]
