"""What lies between the autopilot's messages and a controller, from one take-over to its hand-back."""

import math
from typing import NamedTuple

from quadmimic.control.supervisor import Envelope, SupervisorMemory, Verdict, supervise
from quadmimic.links.autopilots import Setup
from quadmimic.links.prediction import Predictor
from quadmimic.links.vehicle import STATE_RATE
from quadmimic.maths import FLOATS, clamp, scale, subtract
from quadmimic.paths.limits import Limits
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.state import REFERENCE_COLUMNS, STATE_COLUMNS, Reference, State, ThrustAndRates

STRAY, TILT_MARGIN = 1.5, math.radians(10)  # m, and rad past the limit
LOOKAHEAD = 0.05  # s that the autopilot takes to act on a hand-back
FADE_TIME = 0.5  # s over which our commands replace the autopilot's
LEAST_THRUST = 0.25 * GRAVITY  # m/s². Without airmode, less leaves the mixer nothing to steer with.
LOG_COLUMNS = (
    "t", *STATE_COLUMNS, *(f"target_{name}" for name in REFERENCE_COLUMNS),
    "command_thrust", "command_p", "command_q", "command_r", "latency",
)  # fmt: skip


class Sample(NamedTuple):
    """The drone as it will be when a command that is sent now reaches it."""

    state: State
    time: float  # s since the take-over, on the autopilot's clock
    dt: float  # s since the last sample


class Flight:
    def __init__(self, hover: State, setup: Setup, limits: Limits, latency: float) -> None:
        self.sample, self._measured, self._max_rates = Sample(hover, 0.0, 0.0), hover, setup.max_rates
        self._started: float | None = None  # on the autopilot's clock
        self._elapsed = 0.0  # s from then to the measured state
        self._predictor = Predictor(hover, setup.slew_limits, latency)
        tilt = Envelope().tilt if limits.tilt is None else limits.tilt + TILT_MARGIN
        self._envelope, self._supervisor = Envelope(STRAY, tilt, LOOKAHEAD), SupervisorMemory()

    def take_in(self, measured: State, clock: float, latency: float) -> Sample:
        if self._started is None:
            self._started = clock - 1 / STATE_RATE
        dt = clock - self._started - self._elapsed
        self._measured, self._elapsed = measured, clock - self._started
        state = self._predictor.predict(measured, dt, latency)
        self.sample = Sample(state, self._elapsed + self._predictor.latency, dt)
        return self.sample

    def judge(self, command: ThrustAndRates, target: Reference) -> Verdict:
        state, _, dt = self.sample
        verdict, self._supervisor = supervise(FLOATS, self._envelope, self._supervisor, state, target.position, dt)
        return Verdict(verdict) if math.isfinite(sum(command.flat())) else Verdict.BAD_INPUT

    def shaped(self, command: ThrustAndRates) -> ThrustAndRates:
        """As it is sent. It fades in, so a drone that leans into the wind keeps its lean until that is learnt."""
        share = min(self._elapsed / FADE_TIME, 1.0)
        thrust = max(GRAVITY + share * (command.thrust - GRAVITY), LEAST_THRUST)
        rates = clamp(FLOATS, scale(command.body_rates, share), self._max_rates)
        self._predictor.command = ThrustAndRates(thrust, rates)
        return self._predictor.command

    def row(self, target: Reference) -> tuple[float, ...]:
        """Of `LOG_COLUMNS`. It holds the state as measured, so the target is taken back to that time."""
        latency = self._predictor.latency
        velocity = subtract(target.velocity, scale(target.acceleration, latency))
        midway = subtract(target.velocity, scale(target.acceleration, latency / 2))
        position = subtract(target.position, scale(midway, latency))
        then = target._replace(position=position, velocity=velocity, yaw=target.yaw - latency * target.yaw_rate)
        return self._elapsed, *self._measured.flat(), *then.flat(), *self._predictor.command.flat(), latency
