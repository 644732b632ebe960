"""How a drone answers its motors, fitted to short flights with NumPy alone.

Commands are over a rough hover's. Given the motors' few numbers, all else is linear, and is solved for exactly.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from quadmimic.maths import ARRAYS, Number
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.rotations import frame
from quadmimic.physics.state import State

WINDOW = 0.04  # s over which changes are taken, so that noise in the state adds little
ITERATIONS, NUDGE, DAMPINGS = 40, 1e-5, (1e-6, 1e-3, 1e-1, 1.0, 10.0)


class MotorModel(NamedTuple):
    rising_lag: Number  # s
    falling_lag: Number
    delay: Number
    start: Number  # the command that the rotors have reached at a reset
    top: Number  # the command past which they turn no faster
    slope: Number  # of thrust against the command, at 1
    bend: Number

    def thrust(self, command: Number) -> Number:
        return 1.0 + (command - 1.0) * (self.slope + self.bend * (command - 1.0))


class Response(NamedTuple):
    motor: MotorModel
    effects: np.ndarray  # [4, motors]: m/s² along body z and rad/s² about each axis, per unit of a motor's thrust
    drag: float  # 1/s, level
    misfit: float  # the share of the motion that is left unexplained, on the worst axis


def fit_response(commands: Sequence[np.ndarray], states: Sequence[State], period: float, top: float) -> Response:
    """`top` is the largest command that was given."""
    flights = _Flights(commands, states, period)
    low = MotorModel(1e-4, 1e-4, 0.0, 0.0, 0.8, 0.1, -2.0)
    high = MotorModel(1.0, 1.0, 0.1, top, top, 6.0, 9.0)

    def fit_from(its_top: float) -> tuple[float, np.ndarray]:
        guesses = [MotorModel(lag, lag, 0.0, start, its_top, 2.0, 1.0) for lag in (0.01, 0.1) for start in (0.0, 1.0)]
        return _least_squares(flights.residuals, np.array(guesses), np.array(low), np.array(high))

    # A flatter curve can pass for a lower top, so each of several tops gets a search.
    _, best = min(map(fit_from, np.geomspace(top, min(1.2, top), 3)), key=lambda fit: fit[0])
    weights, left = flights.explain(flights.speeds(best[None])[0], motor := MotorModel(*best.tolist()))
    effects = np.array([each[: commands[0].shape[1]] for each in weights])
    return Response(motor, effects, flights.level_drag(), float(np.linalg.norm(left, axis=1).max()))


class _Flights:
    """Arrays are [samples, flights, ...], with short flights padded."""

    def __init__(self, commands: Sequence[np.ndarray], states: Sequence[State], period: float) -> None:
        samples = max(map(len, commands))

        def padded(series: Sequence[np.ndarray], length: int) -> np.ndarray:
            return np.stack([np.pad(each, ((0, length - len(each)), (0, 0)), "edge") for each in series], axis=1)

        def midway(series: np.ndarray) -> np.ndarray:
            return (series[1:] + series[:-1]) / 2

        self._period: float = period
        self._commands = padded(commands, samples)
        self._flown = np.arange(samples)[:, None] < list(map(len, commands))
        state = State.of(np.moveaxis(padded([np.array(each.flat()).T for each in states], samples + 1), -1, 0))
        velocity, rates = np.stack(state.velocity, axis=-1), np.stack(state.body_rates, axis=-1)
        axes = midway(np.moveaxis(np.array(frame(state.quaternion)), (0, 1), (-2, -1)))
        self._felt = np.einsum("...ij,...j", axes, np.diff(velocity, axis=0) / period + [0, 0, GRAVITY])
        self._airspeed, self._rates = np.einsum("...ij,...j", axes, midway(velocity)), midway(rates)
        self._square_airspeed = self._airspeed * np.linalg.norm(self._airspeed, axis=-1, keepdims=True)
        self._answers = self._smoothed(self._felt[..., 2:], np.diff(rates, axis=0) / period).T

        # What else moves each of the four: drag, damping and the gyroscopic torque.
        gyroscopic = np.roll(self._rates, 1, axis=-1) * np.roll(self._rates, 2, axis=-1)
        square_rates = self._rates * np.linalg.norm(self._rates, axis=-1, keepdims=True)
        turning = (gyroscopic, self._rates, square_rates, self._airspeed[..., [1, 0, 2]])
        self._others = [
            self._smoothed(self._airspeed[..., 2:], self._square_airspeed[..., 2:], self._airspeed[..., :2] ** 2),
            *(self._smoothed(*(each[..., axis, None] for each in turning)) for axis in range(3)),
        ]

    def residuals(self, candidates: np.ndarray) -> np.ndarray:
        """A row for each row of a `MotorModel`'s numbers."""
        pairs = zip(self.speeds(candidates), candidates, strict=True)
        return np.array([self.explain(speeds, MotorModel(*row))[1].ravel() for speeds, row in pairs])

    def speeds(self, candidates: np.ndarray) -> np.ndarray:
        """[candidates, 2, samples, flights, motors]: each rotor's mean over a sample, and its change."""
        motor = MotorModel(*candidates.T[..., None, None])
        whole, part = np.divmod(motor.delay / self._period, 1.0)
        speed, series = motor.start + 0 * self._commands[0], []

        def sent(sample: Number) -> np.ndarray:
            given = self._commands[np.maximum(sample, 0).astype(int).ravel()]
            return np.where(sample < 0, motor.start, np.minimum(given, motor.top))

        for sample in range(len(self._commands)):
            goal = (1 - part) * sent(sample - whole) + part * sent(sample - whole - 1)
            lags = ARRAYS.where(goal < speed, motor.falling_lag, motor.rising_lag) / self._period
            change = (goal - speed) * -np.expm1(-1 / lags)
            series.append((goal - change * lags, change))
            speed = speed + change
        return np.moveaxis(np.array(series), (2, 1), (0, 1))

    def explain(self, speeds: np.ndarray, motor: MotorModel) -> tuple[list[np.ndarray], np.ndarray]:
        """Each answer's weights, with the motors' first, and what they leave of it, over its size."""
        mean, change = speeds
        thrusts = self._smoothed(motor.thrust(mean))
        inflow = self._smoothed(mean.mean(axis=-1, keepdims=True) * self._airspeed[..., 2:])
        # A rotor that speeds up turns the body too.
        extras = ((inflow,), (), (), (self._smoothed(change),))
        weights, left = [], []
        for answer, others, extra in zip(self._answers, self._others, extras, strict=True):
            causes = np.hstack([thrusts, others, *extra])
            weights.append(_regress(causes, answer))
            left.append((answer - causes @ weights[-1]) / (np.linalg.norm(answer) + 1e-12))
        return weights, np.array(left)

    def level_drag(self) -> float:
        # A simulator's thrust may point as the body did a moment ago, which is no drag.
        trailing = self._felt[..., 2:] * self._rates[..., [1, 0]] * [1, -1]
        parts = (self._felt[..., :2], self._airspeed[..., :2], self._square_airspeed[..., :2], trailing)
        felt, *causes = (self._smoothed(each).ravel() for each in parts)
        return max(0.0, -float(_regress(np.column_stack(causes), felt)[0]))

    def _smoothed(self, *series: np.ndarray) -> np.ndarray:
        """[flown samples, columns]: sums over the window."""
        width = max(1, round(WINDOW / self._period))
        sums = np.concatenate(series, axis=-1).cumsum(axis=0)
        sums[width:] = sums[width:] - sums[:-width]
        return sums[self._flown]


def _regress(causes: np.ndarray, answer: np.ndarray) -> np.ndarray:
    products = causes.T @ causes
    return np.linalg.solve(products + np.diag(1e-10 * np.diag(products) + 1e-12), causes.T @ answer)


def _least_squares(residuals: Callable, guesses: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple:
    """Levenberg and Marquardt's method within bounds, from the best of the guesses: the cost, and where."""
    cost = np.inf
    for _ in range(ITERATIONS):
        costs = np.square(residuals(guesses)).sum(axis=1)
        point, last_cost, cost = guesses[costs.argmin()], cost, costs.min()
        if cost > (1 - 1e-3) * last_cost:
            break
        nudges = np.where(point + NUDGE > high, -NUDGE, NUDGE)
        here, *nearby = residuals(np.vstack([point, point + np.diag(nudges)]))
        slopes = (np.array(nearby) - here) / nudges[:, None]
        downhill = -slopes @ here
        is_free = np.where(downhill > 0, point < high, point > low)
        curvature = slopes @ slopes.T * np.outer(is_free, is_free)
        scales = np.diag(np.diag(curvature) + 1e-6)
        moves = [np.linalg.solve(curvature + damping * scales, downhill * is_free) for damping in DAMPINGS]
        guesses = np.vstack([point, np.clip(point + np.array(moves), low, high)])
    return cost, point
