"""How a rotor's thrust follows its command: the one model that is fitted to logs and to simulators.

SciPy is imported only for long series, as `check_simulator` must work without it.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial import Polynomial

if TYPE_CHECKING:
    from quadmimic.identification.motion import Motion

MAX_ROUNDS = 8
SHORT_SERIES = 150  # steps, up to which a plain loop is quick enough
STARTING_SECONDS = 0.1  # of a log's first commands, whose mean is the best guess at the speeds at its start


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
    top: float = math.inf  # the command past which a rotor turns no faster

    @property
    def whole_lag(self) -> float:
        """What one first-order lag must be to stand for both."""
        return self.lag + max(self.delay, 0.0)

    @property
    def curve(self) -> Polynomial:
        """`steady` as a polynomial in the command, without its limits."""
        x = Polynomial([-1, 1 / self.usual])
        return (1 + self.slope * x) ** 2 + self.bend * x * x

    def steady(self, command: np.ndarray) -> np.ndarray:
        x = np.minimum(command, self.top) / self.usual - 1
        return np.maximum(np.maximum(1 + self.slope * x, 0) ** 2 + self.bend * x * x, 0)

    def goals(self, commands: np.ndarray, dt: float, repeats: int = 1) -> np.ndarray:
        """[rotors, steps]: the speeds that the rotors head for, where each command lasts `repeats` steps of `dt`."""
        return _delayed(np.repeat(np.sqrt(self.steady(commands)), repeats, axis=1), self.delay / dt)

    def speeds(self, goals: np.ndarray, dt: float) -> np.ndarray:
        """[rotors, steps]: at the end of each step, from rest at the first goal."""
        up, down = np.exp(-dt / np.maximum([self.lag, self.lag * self.falling_ratio], 1e-9))
        return (_lag_by_steps if goals.shape[1] <= SHORT_SERIES else _lag_by_solving)(goals, up, down)

    def thrusts(self, motion: Motion) -> np.ndarray:
        """[rotors, rows], over a rotor's at the usual command. The lag is stepped as the twin steps it."""
        count = motion.steps
        dt = motion.period / count
        goals = self.goals(motion.drive * motion.charge**self.charge_exponent, dt, count)
        goals[:, 0] = goals[:, : round(STARTING_SECONDS / dt)].mean(axis=1)
        speeds = self.speeds(goals, dt).reshape(len(goals), -1, count)[:, -len(motion.time) :]
        return np.einsum("rsp,rsp->rs", speeds, speeds) / count  # `mean` is slow over so short an axis


def _delayed(values: np.ndarray, steps: float) -> np.ndarray:
    whole = int(np.floor(steps))
    shifted = values.take(np.arange(-1, values.shape[1]) - whole, axis=1, mode="clip")
    return shifted[:, 1:] - (steps - whole) * np.diff(shifted, axis=1)


def _lag_by_steps(goals: np.ndarray, up: float, down: float) -> np.ndarray:
    """`up` and `down` are the shares of the gap to its goal that a rotor keeps over one step."""
    speeds = [goals[:, 0]]
    for goal in goals.T[1:]:
        gap = speeds[-1] - goal
        speeds.append(goal + gap * np.where(gap > 0, down, up))
    return np.array(speeds).T


def _lag_by_solving(goals: np.ndarray, up: float, down: float) -> np.ndarray:
    """The same. Once it is known in which steps a rotor slows, its speeds solve a banded system."""
    from scipy import linalg, signal

    speeds = signal.lfilter([1 - up], [1, -up], goals, zi=up * goals[:, :1])[0]
    if up == down:
        return speeds
    bands, slowing = np.ones((2, goals.size), order="F"), None
    for _ in range(MAX_ROUNDS):
        before, slowing = slowing, goals < np.roll(speeds, 1, axis=1)
        if np.array_equal(before, slowing):  # type: ignore[arg-type]
            break
        kept = np.where(slowing, down, up)
        kept[:, 0] = 0.0
        bands[1, :-1] = -kept.ravel()[1:]
        inputs = ((1 - kept) * goals).reshape(-1, 1)
        speeds = linalg.lapack.dtbtrs(bands, inputs, uplo="L", diag="U")[0].reshape(kept.shape)
    return speeds
