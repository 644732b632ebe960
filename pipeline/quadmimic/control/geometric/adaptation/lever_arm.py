"""How far above or below the centre of mass the position and velocity are measured, and the state without that.

A point below the centre first moves the wrong way when the drone tilts, which makes a quick controller rock. Its extra
acceleration is the height times the angular acceleration, so a regression finds the height. An offset to the side
does not feed back in this way, and is left alone.
"""

from typing import NamedTuple

from quadmimic.control.geometric.adaptation.filters import BandPass
from quadmimic.maths import Maths, Number, Vector, add, scale, subtract, weighted_sum
from quadmimic.physics.rotations import Frame, to_world
from quadmimic.physics.state import State

MAX_HEIGHT = 0.2  # m
BAND = (7.0, 25.0)  # 1/s; below it are wind and swinging loads, and above it the velocity's noise
LEVER_PRIOR = 6.0  # rad²/s³ of evidence that the height is zero
LEVER_MEMORY = 10.0  # s, over which evidence is forgotten


class LeverArm(NamedTuple):
    height: Number = 0.0  # m, along body z
    evidence: Number = 0.0  # rad²/s³: the squared angular acceleration, integrated
    band: BandPass = BandPass((0.0,) * 4, (0.0,) * 4)

    def learnt(self, xp: Maths, angular: Vector, residual: Vector, learning: Number, dt: Number) -> LeverArm:
        """From the angular acceleration (rad/s²), and the acceleration that the model does not explain (m/s², body)."""
        values, band = self.band.advanced(xp, (angular[1], -angular[0], residual[0], residual[1]), BAND, dt)
        x, y, *felt = (learning * each for each in values)
        excitation = x * x + y * y
        evidence = self.evidence + (excitation - self.evidence * (1 / LEVER_MEMORY)) * dt
        change = (weighted_sum((x, y), felt) - self.height * excitation) * dt / (evidence + LEVER_PRIOR)
        return LeverArm(xp.clip(self.height + change, -MAX_HEIGHT, MAX_HEIGHT), evidence, band)

    def centred(self, xp: Maths, state: State, axes: Frame) -> State:
        """The state of the point that is level with the centre of mass, raised so that a level hover is unchanged."""
        (p, q, _), height = state.body_rates, xp.stop_gradient(self.height)
        swing = to_world(axes, (q * height, -p * height, 0.0))
        position = add(state.position, scale(subtract((0.0, 0.0, 1.0), axes[2]), height))
        return state._replace(position=position, velocity=subtract(state.velocity, swing))
