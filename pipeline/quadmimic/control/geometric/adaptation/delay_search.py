"""Trying every whole delay at once, since the rate filter's gradient finds only the nearest good one.

Quick motors make the fit jagged in the delay, and the filter can then settle a few steps from the truth.
"""

from typing import NamedTuple

from quadmimic.control.geometric.adaptation.delay import DELAY_STEPS, DelayLine
from quadmimic.control.geometric.adaptation.filters import low_pass
from quadmimic.maths import ZERO, Maths, Number, Vector, approach

SEARCH_RATE = 6.0  # 1/s, at which old misses are forgotten
BETTER = 0.4  # of the estimate's mean squared miss, that another delay must beat; feedback of noise alone does not
LEAST_MISS = 1.0  # (rad/s²)²; a smaller miss needs no other delay


class DelaySearch(NamedTuple):
    """It compares changes from step to step, in the angular accelerations, so that a steady disturbance drops out."""

    misses: tuple[Number, ...] = (0.0,) * DELAY_STEPS  # mean squared: of the estimate, then of each whole delay
    measured: Vector = ZERO  # rad/s², at the last step
    modelled: Vector = ZERO

    def searched(
        self,
        xp: Maths,
        measured: Vector,
        modelled: Vector,
        lines: tuple[DelayLine, ...],
        gains: tuple[Number, ...],
        learning: Number,
        dt: Number,
    ) -> tuple[Number, Number, DelaySearch]:
        """1 if another delay is clearly better, and else 0; that delay, in s; and the search one step on."""
        changes = [now - last for now, last in zip(measured, self.measured, strict=True)]
        candidates = [[now - last for now, last in zip(modelled, self.modelled, strict=True)]] + [
            [gain * (line.history[age] - line.history[age + 1]) for gain, line in zip(gains, lines, strict=True)]
            for age in range(DELAY_STEPS - 1)
        ]
        squares = [sum((seen - each) ** 2 for seen, each in zip(changes, its, strict=True)) for its in candidates]
        own, *others = low_pass(self.misses, squares, learning * approach(xp, SEARCH_RATE, dt))
        least, steps = others[0], 0.0
        for age, miss in enumerate(others[1:], start=1):
            least, steps = xp.minimum(least, miss), xp.where(miss < least, float(age), steps)
        is_better = least + LEAST_MISS < BETTER * own
        misses = (xp.where(is_better, least, own), *others)
        return (xp.where(is_better, 1.0, 0.0), xp.stop_gradient(steps * dt), DelaySearch(misses, measured, modelled))
