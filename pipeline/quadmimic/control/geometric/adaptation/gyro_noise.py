"""How noisy the gyro is, which decides how far the model is believed over it."""

from typing import NamedTuple

from quadmimic.maths import Maths, Number, Vector

NOISE_AT_START, LEAST_NOISE = 0.03, 0.008  # rad/s
NOISE_RATE, NOISE_CEILING = 1.5, 6.0  # 1/s at which it is learnt; and the most that one sample counts, over its mean


class GyroNoise(NamedTuple):
    variance: Number = 0.0  # (rad/s)²
    weight: Number = 0.0  # samples behind it
    last_miss: tuple[Number, Number] = (0.0, 0.0)  # rad/s

    def learnt(self, xp: Maths, miss: Vector, fresh: Number, dt: Number) -> GyroNoise:
        """`miss` is the measured change of rate less the modelled one. White noise is a sixth of its squared change."""
        known = xp.where(self.weight > 0.0, self.variance, NOISE_AT_START**2)
        roll, pitch = miss[0] - self.last_miss[0], miss[1] - self.last_miss[1]
        sample = xp.clip((roll * roll + pitch * pitch) * (1 / 12), LEAST_NOISE**2, NOISE_CEILING * known)
        weight = xp.minimum(self.weight + 1.0, 1.0 / (NOISE_RATE * dt))
        return GyroNoise(xp.stop_gradient(known + (sample - known) * fresh / (weight + 1.0)), weight, miss[:2])
