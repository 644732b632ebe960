"""Whether the drone turns as it is told. With a wrong motor order or wrong spins it does not."""

from functools import reduce
from typing import NamedTuple

from quadmimic.control.geometric.adaptation.filters import BandPass, low_pass
from quadmimic.maths import ZERO, Maths, Number, Vector, multiply

BAND = (1.5, 12.0)  # 1/s; below it is the trim, and above it an unknown delay would shift the phase
MEMORY_RATE = 0.5  # 1/s, at which the evidence fades
LEAST_COMMAND, LEAST_RESPONSE = 0.03, 0.02  # root mean squares over that memory, as shares of the authority
LEAST_CORRELATION = 0.05
PATIENCE = 0.25  # s for which the evidence must last; the finding then stands for the rest of the flight


class Wiring(NamedTuple):
    """The three products are running means, about each body axis, in shares of the authority."""

    band: BandPass = BandPass((0.0,) * 6, (0.0,) * 6)
    commanded: Vector = ZERO  # the commanded angular acceleration, squared
    measured: Vector = ZERO  # the measured one, squared
    agreement: Vector = ZERO  # one times the other
    against: Number = 0.0  # s for which the drone has turned against its commands

    def checked(self, xp: Maths, commanded: Vector, measured: Vector, free: Number, dt: Number) -> Wiring:
        """Both are in shares of the authority. `free` is 0 while something touches the drone."""
        values, band = self.band.advanced(xp, (*commanded, *measured), BAND, dt)
        asked, seen, share = values[:3], values[3:], MEMORY_RATE * dt * free
        products = (multiply(asked, asked), multiply(seen, seen), multiply(asked, seen))
        means = (low_pass(old, new, share) for old, new in zip(self[1:-1], products, strict=True))
        lasting = xp.where(self._disagreement(xp) > 0.0, self.against + dt, 0.0)
        return Wiring(band, *means)._replace(against=xp.where(self.is_wrong(xp) > 0.0, self.against, lasting))

    def is_wrong(self, xp: Maths) -> Number:
        """Above 0 once the motor order or the spins have been found wrong."""
        return self.against - PATIENCE

    def _disagreement(self, xp: Maths) -> Number:
        """Above 0 if some axis was asked to turn, and turned, but not as it was asked."""

        def margin(asked: Number, seen: Number, both: Number) -> Number:
            disagreement = LEAST_CORRELATION * xp.sqrt(asked * seen) - both
            return xp.minimum(xp.minimum(asked - LEAST_COMMAND**2, seen - LEAST_RESPONSE**2), disagreement)

        return reduce(xp.maximum, map(margin, self.commanded, self.measured, self.agreement, strict=True))
