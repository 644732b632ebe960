"""Piecewise polynomials of degree 7, which is the least that can set position to jerk at both ends of a piece."""

from dataclasses import dataclass

import numpy as np

ORDERS = 4  # position, velocity, acceleration and jerk
TERMS = 2 * ORDERS
POWERS = np.arange(TERMS)

# [order, power of the derivative, power of the polynomial]
_DERIVATIVES = np.array([np.linalg.matrix_power(np.diag(POWERS[1:], 1), order) for order in range(ORDERS)], float)
# From a piece's states at phase 0 and phase 1 to its coefficients. They are multiples of 1/6, so rounding is exact.
_HERMITE = (6 * np.linalg.inv(np.vstack([_DERIVATIVES[:, 0], _DERIVATIVES.sum(axis=1)]))).round() / 6
_JERK = _DERIVATIVES[3] @ _HERMITE
_JERK_COST = _JERK.T @ (1 / (POWERS[:, None] + POWERS + 1)) @ _JERK  # ∫ jerk², as a quadratic form in those states


@dataclass(frozen=True)
class Spline:
    knots: np.ndarray  # [pieces + 1], s
    coefficients: np.ndarray  # [pieces, TERMS, channels], by power of the phase, which runs from 0 to 1 in each piece

    @classmethod
    def hermite(cls, knots: np.ndarray, states: np.ndarray) -> Spline:
        """The spline that has these `states`, [knots, ORDERS, channels]. Its jerk is continuous."""
        coefficients = _HERMITE @ (_ends(states) * _scales(knots)[..., None])
        coefficients[:, 0] = states[:-1, 0]
        return cls(knots, coefficients)

    def __call__(self, times: np.ndarray, orders: int = ORDERS) -> np.ndarray:
        """[orders, times, channels]."""
        piece = np.clip(np.searchsorted(self.knots, times, side="right") - 1, 0, len(self.coefficients) - 1)
        span = self.knots[piece + 1] - self.knots[piece]
        basis = np.vander((times - self.knots[piece]) / span, TERMS, increasing=True) @ _DERIVATIVES[:orders]
        values = (basis.swapaxes(0, 1) @ self.coefficients[piece]).swapaxes(0, 1)
        return values / span[:, None] ** POWERS[:orders, None, None]

    def at_phases(self, phases: np.ndarray) -> np.ndarray:
        """[ORDERS, channels, phases, pieces]: every piece at the same phases."""
        basis = np.vander(phases, TERMS, increasing=True) @ _DERIVATIVES
        values = basis[:, None] @ np.ascontiguousarray(self.coefficients.T)
        values /= np.diff(self.knots) ** POWERS[:ORDERS, None, None, None]
        return values

    def derivatives_of(self, piece: int) -> np.ndarray:
        """[ORDERS, channels, TERMS]: the coefficients of one piece's position to jerk, by power of the phase."""
        span = self.knots[piece + 1] - self.knots[piece]
        return (_DERIVATIVES @ self.coefficients[piece]).swapaxes(1, 2) / span ** POWERS[:ORDERS, None, None]


def minimum_jerk(knots: np.ndarray, states: np.ndarray, free: np.ndarray) -> np.ndarray:
    """`states`, with those that are `free` chosen to minimise the integral of the squared jerk.

    `states` is [knots, ORDERS, channels], and `free` is [knots, ORDERS]. Positions are never free. Each knot is tied
    only to its neighbours, so the work is linear in their number (Richter, Bry and Roy, ISRR 2013).
    """
    scales = _scales(knots)
    cost = _JERK_COST * scales[:, :, None] * scales[:, None, :] / np.diff(knots)[:, None, None] ** 5
    given = np.where(free[..., None], 0.0, states)
    gradient = cost @ _ends(given)
    free_ends = np.hstack([free[:-1], free[1:]])
    cost *= free_ends[:, :, None] & free_ends[:, None, :]
    first, second = slice(1, ORDERS), slice(ORDERS + 1, TERMS)  # the derivatives at each end of a piece
    unknown = free[:, 1:, None]
    diagonal, right = np.eye(ORDERS - 1) * ~unknown, np.zeros_like(given[:, 1:])
    for knot, end in ((slice(None, -1), first), (slice(1, None), second)):
        diagonal[knot] += cost[:, end, end]
        right[knot] -= gradient[:, end]
    given[:, 1:] += _solve_tridiagonal(diagonal, cost[:, first, second], right * unknown)
    return given


def _scales(knots: np.ndarray) -> np.ndarray:
    """[pieces, TERMS]: the factors that turn the derivatives at a piece's ends from per second to per phase."""
    return np.tile(np.vander(np.diff(knots), ORDERS, increasing=True), 2)


def _ends(states: np.ndarray) -> np.ndarray:
    """[pieces, TERMS, channels]. Positions count from the piece's start, so that a far origin costs no precision."""
    ends = np.concatenate([states[:-1], states[1:]], axis=1)
    ends[:, ::ORDERS] -= states[:-1, :1]
    return ends


def _solve_tridiagonal(diagonal: np.ndarray, upper: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve a symmetric block-tridiagonal system by cyclic reduction: eliminate the odd rows, and recurse."""
    if len(diagonal) == 1:
        return np.linalg.solve(diagonal, right)
    inverse, to_odd, from_odd = np.linalg.inv(diagonal[1::2]), upper[::2], upper[1::2]
    odd, inner = len(to_odd), len(from_odd)  # the last odd row may have no even row after it
    before, after, own = inverse @ to_odd.mT, inverse[:inner] @ from_odd, inverse @ right[1::2]
    even_diagonal, even_right = diagonal[::2].copy(), right[::2].copy()
    even_diagonal[:odd] -= to_odd @ before
    even_diagonal[1:] -= from_odd.mT @ after
    even_right[:odd] -= to_odd @ own
    even_right[1:] -= from_odd.mT @ own[:inner]
    solution = np.empty_like(right)
    solution[::2] = even = _solve_tridiagonal(even_diagonal, -to_odd[:inner] @ after, even_right)
    solution[1::2] = own - before @ even[:odd]
    solution[1:-1:2] -= after @ even[1:]
    return solution
