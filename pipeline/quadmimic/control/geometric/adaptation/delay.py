"""The commands that are still on their way, and where they will have turned the drone when they have arrived.

This is the predictor of Smith, "Closer Control of Loops with Dead Time". A late state and a late command look alike.
"""

from typing import NamedTuple

from quadmimic.maths import Maths, Number

DELAY_STEPS = 9  # that the history holds: 90 ms at 100 Hz
FORGETTING_RATE = 1.5  # 1/s; a lasting change of command balances a disturbance, and so must not be predicted to turn


class Delayed(NamedTuple):
    value: Number  # that acted over the last step
    slope: Number  # its change for each further step of delay


class DelayLine(NamedTuple):
    """Of one acceleration, as the rotors would give it with no delay."""

    history: tuple[Number, ...] = (0.0,) * DELAY_STEPS  # its mean over each earlier step, newest first
    pending: Number = 0.0  # its integral over the delay: the change of velocity that is yet to show

    def advanced(self, xp: Maths, newest: Number, steps: Number, dt: Number) -> tuple[Delayed, DelayLine]:
        """`steps` is the delay in control steps, under `DELAY_STEPS`. It need not be whole."""
        newer, older = newest, self.history[0]
        for age in range(1, DELAY_STEPS):
            is_newer = steps < age
            newer, older = (
                xp.where(is_newer, newer, self.history[age - 1]),
                xp.where(is_newer, older, self.history[age]),
            )
        value = newer + (older - newer) * (steps - xp.floor(steps))
        pending = (self.pending + (newest - value) * dt) * xp.exp(-FORGETTING_RATE * dt)
        return Delayed(value, older - newer), DelayLine((newest, *self.history[:-1]), pending)
