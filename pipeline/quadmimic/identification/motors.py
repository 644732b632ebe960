"""How a rotor's thrust follows its command."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from quadmimic.identification.motion import Motion, steps_in
from quadmimic.logs.layouts import lagged

MAX_ROUNDS = 8


@dataclass(frozen=True)
class Motors:
    """For a command that is (1 + x) times the `usual` one, the steady thrust is (1 + slope x)² + bend x².

    A rotor's speed is the root of that, after a delay and a first-order lag. The command counts as times the
    battery's charge to the power `charge_exponent`.
    """

    usual: float  # rpm or throttle
    slope: float = 1.0
    bend: float = 0.0
    lag: float = 0.0  # s
    delay: float = 0.0  # s; it also takes up an offset between the log's clocks, so it may be negative
    falling_ratio: float = 1.0  # of the lag while a rotor slows down to `lag`
    charge_exponent: float = 0.0

    @property
    def whole_lag(self) -> float:
        """What one first-order lag must be to stand for both."""
        return self.lag + max(self.delay, 0.0)

    def steady(self, command: np.ndarray) -> np.ndarray:
        x = command / self.usual - 1
        return np.maximum(np.maximum(1 + self.slope * x, 0) ** 2 + self.bend * x * x, 0)

    def thrusts(self, motion: Motion) -> np.ndarray:
        """[rotors, rows], over a rotor's at the usual command. The lag is stepped as the twin steps it."""
        count = steps_in(motion.period)
        dt = motion.period / count
        wanted = np.repeat(np.sqrt(self.steady(motion.drive * motion.charge**self.charge_exponent)), count, axis=1)
        wanted = _delayed(wanted, self.delay / dt)
        wanted[:, 0] = wanted[:, : round(0.1 / dt)].mean(axis=1)  # the best guess at the speeds at the start
        speeds = lagged(wanted, dt, self.lag)
        if self.falling_ratio != 1:
            speeds = _unevenly_lagged(wanted, speeds, dt, self.lag, self.lag * self.falling_ratio)
        speeds = speeds.reshape(len(speeds), -1, count)[:, -len(motion.time) :]
        return np.einsum("rsp,rsp->rs", speeds, speeds) / count  # `mean` is slow over so short an axis


def _delayed(values: np.ndarray, steps: float) -> np.ndarray:
    whole = int(np.floor(steps))
    shifted = values.take(np.arange(-1, values.shape[1]) - whole, axis=1, mode="clip")
    return shifted[:, 1:] - (steps - whole) * np.diff(shifted, axis=1)


def _unevenly_lagged(wanted: np.ndarray, speeds: np.ndarray, dt: float, rising: float, falling: float) -> np.ndarray:
    """Once it is known in which steps a rotor slows, its speeds solve a banded system. A few rounds find that."""
    up, down = np.exp(-dt / np.maximum([rising, falling], 1e-9))
    bands, slowing = np.ones((2, wanted.size), order="F"), None
    for _ in range(MAX_ROUNDS):
        before, slowing = slowing, wanted < np.roll(speeds, 1, axis=1)
        if np.array_equal(before, slowing):  # type: ignore[arg-type]
            break
        kept = np.where(slowing, down, up)
        kept[:, 0] = 0.0
        bands[1, :-1] = -kept.ravel()[1:]
        speeds = lapack.dtbtrs(bands, ((1 - kept) * wanted).reshape(-1, 1), uplo="L", diag="U")[0].reshape(kept.shape)
    return speeds
