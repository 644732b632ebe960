"""Hiding a link's latency from the controller, as in Smith, "Closer Control of Loops with Dead Time" (1957).

The state is carried forward to when the next command will act, by a model of the commands that are on their way.
The model's rates enter only as differences, so a steady error in the model leaves none in the prediction.
"""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

from quadmimic.links.velocity import VelocityFilter
from quadmimic.maths import FLOATS, ZERO, Vector, add, approach, clamp, multiply, scale, subtract
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.rotations import spin, up_axis
from quadmimic.physics.state import State, ThrustAndRates

RATE_LOOP_LAGS = (0.12, 0.12, 0.25)  # s, from a commanded rate to the drone's, with stock gains
THRUST_LAG = 0.05  # s
LATENCY_RATE = 2.0  # 1/s at which a change in the latency is followed


class Response(NamedTuple):
    """What the drone would be doing if our commands took no time to reach it."""

    time: float  # s
    thrust: float = GRAVITY  # m/s²
    body_rates: Vector = ZERO  # rad/s

    def towards(self, later: Response, time: float) -> Response:
        share = FLOATS.clip((time - self.time) / (later.time - self.time), 0.0, 1.0)
        rates = add(self.body_rates, scale(subtract(later.body_rates, self.body_rates), share))
        return Response(time, self.thrust + share * (later.thrust - self.thrust), rates)


class Predictor:
    """It starts from a hover. `slew_limits` are in rad/s², and `latency` in s."""

    def __init__(self, hover: State, slew_limits: Vector, latency: float) -> None:
        self.latency = latency  # smoothed, so that the prediction's time runs evenly
        self.command = ThrustAndRates(GRAVITY, ZERO)  # the last that was sent
        self._slew_limits, self._filter = slew_limits, VelocityFilter(hover)
        self._responses = deque([Response(0.0)])

    def predict(self, state: State, dt: float, latency: float) -> State:
        """From a state that was measured `dt` s after the last, to that of `self.latency` s later."""
        self.latency += approach(FLOATS, LATENCY_RATE, dt) * (latency - self.latency)
        responses = self._responses
        responses.append(self._respond(responses[-1], dt))
        acting_time = responses[-1].time - self.latency
        while len(responses) > 2 and responses[1].time <= acting_time:
            responses.popleft()
        acting = responses[0].towards(responses[1], acting_time)

        position, quaternion, velocity, rates = state
        velocity = self._filter.update(state, scale(up_axis(quaternion), acting.thrust), dt)
        for before, after in pairwise([acting, *list(responses)[1:]]):
            step = after.time - before.time
            rates = add(state.body_rates, subtract(after.body_rates, acting.body_rates))
            quaternion = spin(quaternion, rates, step)
            change = scale(self._filter.acceleration(scale(up_axis(quaternion), after.thrust)), step)
            position, velocity = add(position, scale(add(velocity, scale(change, 0.5)), step)), add(velocity, change)
        return State(position, quaternion, velocity, rates)

    def _respond(self, last: Response, dt: float) -> Response:
        roll, pitch, yaw = (approach(FLOATS, 1 / lag, dt) for lag in RATE_LOOP_LAGS)
        change = multiply(subtract(self.command.body_rates, last.body_rates), (roll, pitch, yaw))
        return Response(
            last.time + dt,
            last.thrust + approach(FLOATS, 1 / THRUST_LAG, dt) * (self.command.thrust - last.thrust),
            add(last.body_rates, clamp(FLOATS, change, scale(self._slew_limits, dt))),
        )
