"""Flying a drone by throttle, with a controller that was told of another airframe, such as its layout alone."""

from typing import Any, NamedTuple

from quadmimic.control.law import Law
from quadmimic.maths import Maths, Number
from quadmimic.physics.airframe import GRAVITY, AnyAirframe, throttle_for
from quadmimic.physics.state import Command, Reference, RotorSpeeds, State
from quadmimic.physics.typical import thrust_share


class ByThrottle(NamedTuple):
    """A law whose commands become throttles by the `told` airframe, and then what the `true` one makes of those."""

    law: Law
    told: AnyAirframe
    true: AnyAirframe

    def rest(self) -> Any:
        return self.law.rest()

    def step(self, xp: Maths, memory: Any, state: State, reference: Reference, dt: Number) -> tuple[Command, Any]:
        command, memory = self.law.step(xp, memory, state, reference, dt)
        told, true = self.told, self.true

        def true_share(told_share: Number) -> Number:
            """Of the greatest thrust."""
            return xp.maximum(thrust_share(true.thrust_curve, throttle_for(xp, told, told_share)), 0.0)

        if isinstance(command, RotorSpeeds):
            shares = (true_share((rpm / told.max_rpm) ** 2) for rpm in command.rpm)
            return RotorSpeeds(tuple(true.max_rpm * xp.sqrt(share) for share in shares)), memory
        told_top, true_top = (GRAVITY * (each.max_rpm / each.hover_rpm) ** 2 for each in (told, true))  # m/s²
        return command._replace(thrust=true_top * true_share(command.thrust / told_top)), memory
