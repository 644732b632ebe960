"""A step repeated over a batch of drones, and the gradient back through it, as two kernels of machine code.

Only what each step starts from is stored. The way back works the step out again, which is quicker than reading it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from quadmimic.maths.gradients import GradientTape
from quadmimic.maths.native import Kernel
from quadmimic.maths.packing import Packing
from quadmimic.maths.tracing import Symbol, leaves

SINGLE = np.float32


class Recurrence:
    """`step(tape, carried, given, fixed)` returns the next `carried`, and some numbers to log.

    The three templates give the shapes of its arguments: `given` is new at each step, and `fixed` is not. `weights` are
    the single-precision arrays among its constants that gradients are wanted for; they may be changed in place.
    """

    def __init__(
        self,
        step: Callable[..., tuple],
        carried: Any,
        given: Any,
        fixed: Any,
        weights: Sequence[np.ndarray],
        drones: int,
    ) -> None:
        self.packing, self._weights, self._drones, self._tape = Packing(carried), weights, drones, GradientTape()
        templates = {"carried": carried, "given": given, "fixed": fixed}
        self._inputs = [Packing(each).symbols(self._tape, name) for name, each in templates.items()]
        self._after, self._logged = step(self._tape, *self._inputs)
        self._forwards = self._kernel(self._inputs, (self._after, self._logged))
        self._backwards: Kernel | None = None

    def run(self, start: np.ndarray, given: np.ndarray, fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`carried` before each step and after the last, and each step's log. Both are [steps, lines, drones]."""
        carried = np.empty((len(given) + 1, *start.shape), SINGLE)
        carried[0], log = start, np.empty((len(given), len(self._logged), self._drones), SINGLE)
        for before, now, after, logged in zip(carried, given, carried[1:], log, strict=False):
            self._forwards(before, now, fixed, after, logged)
        return carried, log

    def gradients(
        self, carried: np.ndarray, given: np.ndarray, fixed: np.ndarray, slopes: np.ndarray
    ) -> list[np.ndarray]:
        """Of a loss on the `weights`, given what `run` carried, and the loss's `slopes` on its log."""
        backwards = self._backwards = self._backwards or self._differentiated()
        later, earlier = np.zeros((2, self._live.lines, self._drones), SINGLE)
        factors = np.empty((self._factors.lines, self._drones), SINGLE)
        parts = self._factors.unpack(factors)
        totals = {id(each): np.zeros_like(each) for each in self._weights}
        for step in reversed(range(len(given))):
            backwards(carried[step], given[step], fixed, later, slopes[step], earlier, factors)
            later, earlier = earlier, later
            for weights, (row, slope) in zip(self._uses, parts, strict=True):
                totals[id(weights)] += slope.sum(axis=0) if row is None else row.T @ slope
        return list(totals.values())

    def _kernel(self, inputs: Sequence, outputs: Sequence) -> Kernel:
        return Kernel(self._tape, inputs, outputs, self._drones, SINGLE)

    def _differentiated(self) -> Kernel:
        tape, pairs = self._tape, list(zip(leaves(self._inputs[0]), leaves(self._after), strict=True))
        slopes = Packing(self._logged).symbols(tape, "slopes")
        # What passes no gradient back to the step before needs none from the step after, so a second pass drops it.
        for attempt in range(2):
            before, after = zip(*pairs, strict=True)
            self._live = Packing(before)
            later = self._live.symbols(tape, f"later {attempt}")
            earlier, found = tape.gradients(
                zip((*after, *self._logged), (*later, *slopes), strict=True), before, self._weights
            )
            pairs = [pair for pair, slope in zip(pairs, earlier, strict=True) if slope is not None]

        def or_zero(slope: Any, like: Symbol) -> Any:
            return slope if slope is not None else tape.maths.rows.stack([0.0] * like.size) if like.size else 0.0

        factors = tuple((each.row, each.slope) for each in found)
        self._uses, self._factors = [each.weights for each in found], Packing(factors)
        return self._kernel(
            (*self._inputs, later, slopes), (tuple(map(or_zero, earlier, before, strict=True)), factors)
        )
