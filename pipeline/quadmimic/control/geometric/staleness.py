"""How old the measured position is beside the velocity, as when it comes from motion capture over a link.

A position that is `age` old changes at the velocity less `age` times the acceleration. The path's acceleration stands
for the drone's in that regression, as it shares no noise with the sensors. So a hover or a step changes nothing.
"""

from typing import NamedTuple

from quadmimic.control.feedforward import Motion
from quadmimic.maths import Maths, Number, Vector, dot, scale, subtract

MAX_AGE = 0.06  # s
# A simulator's integrator alone may seem to age the position by half a physics step, so this much is left alone.
SLACK = 0.003  # s
PRIOR = 15.0  # m²/s³ of evidence for no age: a drifting velocity's 0.001 m²/s of noise, over (8 ms)²
MEMORY = 20.0  # s


class Staleness(NamedTuple):
    age: Number = 0.0  # s
    evidence: Number = 0.0  # m²/s³: the squared acceleration, summed over the last `MEMORY`

    def lead(self, xp: Maths) -> Number:
        """In s: how far to carry the position forward."""
        return xp.maximum(self.age - SLACK, 0.0)

    def learnt(self, xp: Maths, innovation: Vector, rate: Number, path: Motion, dt: Number) -> Staleness:
        """From the `innovation` of an observer that blends the carried position with the velocity, at `rate` 1/s."""
        excitation = dot(path.acceleration, path.acceleration)
        evidence = self.evidence + (excitation - self.evidence * (1 / MEMORY)) * dt
        # The position slips at the innovation's change plus `rate` times it. By parts, that change moves to the path.
        slipping = dot(innovation, subtract(scale(path.acceleration, rate), path.jerk))
        surprise = slipping + (self.age - self.lead(xp)) * excitation
        return Staleness(xp.clip(self.age - surprise * dt / (evidence + PRIOR), -SLACK, MAX_AGE), evidence)
