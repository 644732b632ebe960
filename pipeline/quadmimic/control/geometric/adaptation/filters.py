"""The small filters that the estimator's parts share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from quadmimic.maths import Maths, Number, approach

SURPRISE_RATE = 25.0  # 1/s, of the running mean of innovations in which a sudden disturbance shows
SURPRISE_THRESHOLD = 9.0  # squared standard deviations of that mean, which noise alone seldom reaches


def low_pass(smoothed: Sequence[Number], values: Sequence[Number], share: Number) -> Any:
    """Each smoothed value, moved by `share` of the way to its new one."""
    return tuple(old + (new - old) * share for old, new in zip(smoothed, values, strict=True))


def surprise(xp: Maths, squared_mean: Number, noise: Number, share: Number) -> Number:
    """By how much the square of a running mean of innovations exceeds what white `noise` (a variance) explains."""
    return xp.maximum(squared_mean - SURPRISE_THRESHOLD * noise * share / 2, 0.0)


class BandPass(NamedTuple):
    """Two low-passes in a row, on several signals."""

    fast: tuple[Number, ...]
    slow: tuple[Number, ...]

    def advanced(
        self, xp: Maths, values: Sequence[Number], band: tuple[float, float], dt: Number
    ) -> tuple[Any, BandPass]:
        """The part of each signal within the `band`, whose ends are in 1/s."""
        fast = low_pass(self.fast, values, approach(xp, band[1], dt))
        slow = low_pass(self.slow, fast, approach(xp, band[0], dt))
        return tuple(quick - lasting for quick, lasting in zip(fast, slow, strict=True)), BandPass(fast, slow)


class KalmanGains(NamedTuple):
    velocity: Number
    parameter: Number
    innovation_variance: Number


class Covariance(NamedTuple):
    """Of a Kalman filter that measures a velocity, and learns one parameter of that velocity's change."""

    velocity: Number = 0.0
    cross: Number = 0.0
    parameter: Number = 0.0

    def predicted(self, coupling: Number, velocity_noise: Number, parameter_noise: Number) -> Covariance:
        """One step on. `coupling` is the velocity's change over that step for a unit of the parameter."""
        cross = self.cross + coupling * self.parameter
        velocity = self.velocity + coupling * (self.cross + cross) + velocity_noise
        return Covariance(velocity, cross, self.parameter + parameter_noise)

    def measured(self, xp: Maths, noise: Number, fresh: Number) -> tuple[KalmanGains, Covariance]:
        """After a measurement with the variance `noise`. `fresh` is 1, or 0 where there was no measurement."""
        variance = self.velocity + noise
        weight = fresh / variance
        gains = KalmanGains(*map(xp.stop_gradient, (self.velocity * weight, self.cross * weight, variance)))
        kept = 1.0 - gains.velocity
        after = (self.velocity * kept, self.cross * kept, self.parameter - self.cross * gains.parameter)
        return gains, Covariance(*map(xp.stop_gradient, after))
