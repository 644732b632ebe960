"""What was learnt while the drone was surely in the air, which the filters go back to when something holds it.

On the ground they would learn that no command does anything.
"""

from typing import NamedTuple

from quadmimic.control.geometric.adaptation.conditions import Conditions
from quadmimic.control.geometric.adaptation.filters import low_pass
from quadmimic.control.geometric.adaptation.response import Doubt, Response
from quadmimic.control.geometric.adaptation.rotation import RotationMemory
from quadmimic.control.geometric.adaptation.thrust import ThrustMemory
from quadmimic.control.geometric.ground import NEAR_FLOOR, GroundMemory
from quadmimic.maths import Maths, Number, choose, length
from quadmimic.physics.airframe import Prior
from quadmimic.physics.rotations import up_axis
from quadmimic.physics.state import State

AIRBORNE = 0.15  # m from the height at which it was last held, past which the drone is surely flying
FLYING_SPEED, LEVEL = 0.3, 0.9  # m/s, and the cosine of a tilt; a flight that starts past either starts in the air
FAR_BELOW = 50.0  # m, where the floor is then taken to be
ANCHOR_RATE = 1.5  # 1/s, at which the anchor then follows the estimates
# A touchdown looks like a sudden gain in thrust, so only this much of a gap in the gain's logarithm is followed.
FIRST_GAP, LATER_GAP = 2.4, 0.4
# Near the floor a logarithm may pass the anchor's by the first, plus so many prior deviations; the delay, in s.
NEAR_SLACK, NEAR_SPAN, NEAR_DELAY = 0.2, 1.5, 0.005
HELD_THRUST_SPAN = 1.5  # of the prior's deviations, by which the thrust gain may fall while the drone fails to rise


class Anchor(NamedTuple):
    log_thrust: Number = 0.0
    response: Response = Response()
    experience: Number = 0.0  # from 0 to 1, as the anchor has followed the estimates
    height: Number = 0.0  # m, at which the drone started or was last held

    def followed(self, xp: Maths, log_thrust: Number, response: Response, state: State, now: Conditions) -> Anchor:
        height, tilt = state.position[2], up_axis(state.quaternion)[2]
        is_flying = xp.maximum(length(xp, state.velocity) - FLYING_SPEED, LEVEL - tilt) > 0.0
        last_held = xp.where(now.free > 0.5, self.height, height)
        last_held = xp.where(now.first > 0.5, height - xp.where(is_flying, FAR_BELOW, 0.0), last_held)
        share = xp.where(abs(height - last_held) > AIRBORNE, ANCHOR_RATE * now.period, 0.0) * now.clear
        gap = FIRST_GAP + (LATER_GAP - FIRST_GAP) * self.experience
        return Anchor(
            self.log_thrust + xp.clip(log_thrust - self.log_thrust, -gap, gap) * share,
            Response(*low_pass(self.response, response, xp.maximum(share, now.first))),
            self.experience + (1.0 - self.experience) * share,
            last_held,
        )

    def is_aloft(self, xp: Maths, height: Number) -> Number:
        """0 while the drone may be skimming the floor that it started from or landed on, and else 1."""
        return xp.where(xp.maximum(abs(height - self.height) - AIRBORNE, abs(height) - NEAR_FLOOR) > 0.0, 1.0, 0.0)

    def bounding(self, xp: Maths, response: Response, prior: Prior, aloft: Number) -> Response:
        """Feet that brush the floor make the drone seem weak, slow and late, and believing that makes it chatter."""
        known = self.response
        tilt, lag, yaw = (
            NEAR_SLACK + NEAR_SPAN * each * (1.0 - self.experience) for each in (prior.tilt, prior.lag, prior.yaw)
        )
        bounded = Response(
            xp.maximum(response.roll, known.roll - tilt),
            xp.maximum(response.pitch, known.pitch - tilt),
            xp.maximum(response.yaw, known.yaw - yaw),
            xp.minimum(response.lag, known.lag + lag),
            xp.minimum(response.delay, known.delay + NEAR_DELAY),
        )
        return Response(*choose(xp, aloft > 0.5, response, bounded))

    def holding_thrust(self, xp: Maths, thrust: ThrustMemory, ground: GroundMemory, prior: Number) -> ThrustMemory:
        """A drone that fails to rise may lower its gain, and so raise its thrust. `prior` is a variance."""
        lowest = xp.minimum(self.log_thrust, 0.0) - HELD_THRUST_SPAN * prior**0.5
        held = xp.clip(thrust.log_gain, xp.where(ground.settling > 0.5, self.log_thrust, lowest), self.log_thrust)
        return thrust._replace(log_gain=xp.where(ground.contact > 0.5, held, thrust.log_gain))

    def holding_rotation(
        self, xp: Maths, rotation: RotationMemory, ground: GroundMemory, prior: Response
    ) -> RotationMemory:
        afresh, is_held = Doubt().widened(prior, 1.0), ground.contact > 0.5
        return rotation._replace(
            response=Response(*choose(xp, is_held, self.response, rotation.response)),
            doubt=Doubt(choose(xp, is_held, afresh.lower, rotation.doubt.lower)),
        )
