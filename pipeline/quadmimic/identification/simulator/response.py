"""How a drone responds to its motors, fitted to short flights with NumPy alone.

Given the motors' few parameters, all else is linear, and is solved for exactly.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from quadmimic.identification.motors import Motors
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.rotations import frame
from quadmimic.physics.state import State

WINDOW = 0.04  # s over which changes are taken, so that noise in the state adds little
SQUARE, STRAIGHT = (1.0, 0.0), (0.5, -0.25)  # the slope and bend of these two curves of thrust
ITERATIONS, NUDGE, DAMPINGS = 40, 1e-5, (1e-6, 1e-3, 1e-1, 1.0, 10.0)


class _Unknowns(NamedTuple):
    """What is searched for. Commands are in units of a rough hover's."""

    rising_lag: float  # s
    falling_lag: float
    delay: float
    start: float  # the command that the rotors have reached at a reset
    top: float
    slope: float
    bend: float

    def motors(self, hover: float) -> Motors:
        ratio = self.falling_lag / self.rising_lag
        return Motors(hover, self.slope, self.bend, self.rising_lag, self.delay, ratio, top=self.top * hover)


class Response(NamedTuple):
    motors: Motors
    effects: np.ndarray  # [4, motors]: m/s² along body z and rad/s² about each axis, per unit of a motor's thrust
    drag: float  # 1/s, level
    misfit: float  # the share of the motion that is left unexplained, on the worst axis


def fit_response(
    commands: Sequence[np.ndarray], states: Sequence[State], period: float, hover: float, is_force: bool
) -> Response:
    """`hover` is roughly the command that holds the weight. Where commands are forces, the curve of thrust is known."""
    flights = _Flights([each / hover for each in commands], states, period)
    top = max(each.max() for each in commands) / hover
    low = _Unknowns(1e-4, 1e-4, 0.0, 0.0, 0.8, *(STRAIGHT if is_force else (0.05, -2.0)))
    high = _Unknowns(1.0, 1.0, 0.1, top, top, *(STRAIGHT if is_force else (3.0, 4.0)))

    def fit_from(its_top: float) -> tuple[float, np.ndarray]:
        guesses = [
            _Unknowns(lag, lag, 0.0, start, its_top, *curve)
            for lag, start, curve in product((0.01, 0.1), (0.0, 1.0), (SQUARE, STRAIGHT))
        ]
        return _least_squares(flights.residuals, np.clip(guesses, low, high), np.array(low), np.array(high))

    # A flatter curve can pass for a lower top, so each of several tops gets a search.
    _, point = min(map(fit_from, np.geomspace(top, min(1.2, top), 3)), key=lambda fit: fit[0])
    weights, left = flights.explain(best := _Unknowns(*point.tolist()))
    effects = np.array([each[: commands[0].shape[1]] for each in weights])
    return Response(best.motors(hover), effects, flights.level_drag(), float(np.linalg.norm(left, axis=1).max()))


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
        self._specific_force = np.einsum("...ij,...j", axes, np.diff(velocity, axis=0) / period + [0, 0, GRAVITY])
        self._airspeed, self._rates = np.einsum("...ij,...j", axes, midway(velocity)), midway(rates)
        self._square_airspeed = self._airspeed * np.linalg.norm(self._airspeed, axis=-1, keepdims=True)
        self._accelerations = self._smoothed(self._specific_force[..., 2:], np.diff(rates, axis=0) / period).T

        # What else moves each of the four: drag, damping and the gyroscopic torque.
        gyroscopic = np.roll(self._rates, 1, axis=-1) * np.roll(self._rates, 2, axis=-1)
        square_rates = self._rates * np.linalg.norm(self._rates, axis=-1, keepdims=True)
        torques = (gyroscopic, self._rates, square_rates, self._airspeed[..., [1, 0, 2]])
        self._others = [
            self._smoothed(self._airspeed[..., 2:], self._square_airspeed[..., 2:], self._airspeed[..., :2] ** 2),
            *(self._smoothed(*(each[..., axis, None] for each in torques)) for axis in range(3)),
        ]

    def residuals(self, candidates: np.ndarray) -> np.ndarray:
        """A row for each row of unknowns."""
        return np.array([self.explain(_Unknowns(*row))[1].ravel() for row in candidates])

    def speeds(self, unknowns: _Unknowns) -> np.ndarray:
        """[2, samples, flights, motors]: each rotor's mean speed over a sample, and its change."""
        motors, commands = unknowns.motors(1.0), self._commands.reshape(len(self._commands), -1).T
        goals = motors.goals(np.insert(commands, 0, unknowns.start, axis=1), self._period)
        change = np.diff(motors.speeds(goals, self._period))
        mean = goals[:, 1:] - change * np.where(change < 0, unknowns.falling_lag, unknowns.rising_lag) / self._period
        return np.array([mean.T, change.T]).reshape(2, *self._commands.shape)

    def explain(self, unknowns: _Unknowns) -> tuple[list[np.ndarray], np.ndarray]:
        """For each acceleration: the weights of its causes, the motors' first, and its residual over its size."""
        mean, change = self.speeds(unknowns)
        thrusts = self._smoothed(mean**2)
        inflow = self._smoothed(mean.mean(axis=-1, keepdims=True) * self._airspeed[..., 2:])
        # A rotor that speeds up turns the body too.
        extras = ((inflow,), (), (), (self._smoothed(change),))
        weights, left = [], []
        for measured, others, extra in zip(self._accelerations, self._others, extras, strict=True):
            causes = np.hstack([thrusts, others, *extra])
            weights.append(_regress(causes, measured))
            left.append((measured - causes @ weights[-1]) / (np.linalg.norm(measured) + 1e-12))
        return weights, np.array(left)

    def level_drag(self) -> float:
        # A simulator's thrust may point as the body did a moment ago, which is no drag.
        trailing = self._specific_force[..., 2:] * self._rates[..., [1, 0]] * [1, -1]
        parts = (self._specific_force[..., :2], self._airspeed[..., :2], self._square_airspeed[..., :2], trailing)
        force, *causes = (self._smoothed(each).ravel() for each in parts)
        return max(0.0, -float(_regress(np.column_stack(causes), force)[0]))

    def _smoothed(self, *series: np.ndarray) -> np.ndarray:
        """[flown samples, columns]: sums over the window."""
        width = max(1, round(WINDOW / self._period))
        sums = np.concatenate(series, axis=-1).cumsum(axis=0)
        sums[width:] = sums[width:] - sums[:-width]
        return sums[self._flown]


def _regress(causes: np.ndarray, measured: np.ndarray) -> np.ndarray:
    products = causes.T @ causes
    return np.linalg.solve(products + np.diag(1e-10 * np.diag(products) + 1e-12), causes.T @ measured)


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
