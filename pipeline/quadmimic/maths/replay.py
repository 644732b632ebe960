"""Running a function of `Maths` on `[drones]` arrays about twice as fast, by replaying its tape.

With a few hundred drones, NumPy's time goes on making arrays and converting constants. A replay does
neither, and has lost the function's repeated, unused and times-zero operations.
"""

from collections import Counter
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from quadmimic.maths.tracing import Symbol, Tape, leaves, map_leaves


class Replayed:
    """`function(xp, *nests)` without its first argument. It is traced again if the nests change shape."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._traced_for: tuple[int, int] | None = None

    def __call__(self, *nests: Any) -> Any:
        values = list(leaves(nests))
        drones = next(len(value) for value in values if isinstance(value, np.ndarray))
        if self._traced_for != (len(values), drones):
            self._trace(nests, drones)
            self._traced_for = (len(values), drones)
        for register, value in zip(self._inputs, values, strict=True):
            register[:] = value
        for ufunc, operands in self._program:
            ufunc(*operands)
        return map_leaves(np.ndarray.copy, self._outputs)

    def __reduce__(self) -> tuple:
        return Replayed, (self._function,)

    def _trace(self, nests: tuple, drones: int) -> None:
        tape, numbers = Tape(), count()
        inputs = map_leaves(lambda _: tape.input(next(numbers)), nests)
        outputs = self._function(tape.maths, *inputs)
        symbols = [symbol for symbol in tape.needed_for(outputs) if symbol.operation != "input"]
        registers = {symbol: np.empty(drones) for symbol in leaves(inputs)}
        self._inputs = list(registers.values())

        def operand(value: Any) -> np.ndarray:
            return registers[value] if isinstance(value, Symbol) else np.full(drones, value, float)

        # A register is used again once its last reader has run, so that all of them stay in the cache.
        readers = Counter(id(x) for x in (*leaves(outputs), *(x for symbol in symbols for x in symbol.operands)))
        free: list[np.ndarray] = []
        constants: dict[float, np.ndarray] = {}
        self._program = []
        for symbol in symbols:
            operands = [
                constants.setdefault(x, operand(x)) if isinstance(x, float) else operand(x) for x in symbol.operands
            ]
            registers[symbol] = free.pop() if free else np.empty(drones)
            self._program.append(
                (_KERNELS.get(symbol.operation) or getattr(np, symbol.operation), (*operands, registers[symbol]))
            )
            for x in symbol.operands:
                readers[id(x)] -= 1
                if isinstance(x, Symbol) and not readers[id(x)]:
                    free.append(registers[x])
        self._outputs = map_leaves(operand, outputs)


def _where(condition: np.ndarray, yes: np.ndarray, no: np.ndarray, out: np.ndarray) -> None:
    out[:] = np.where(condition, yes, no)


_KERNELS: dict[str, Callable] = {
    "where": _where,
    "minimum": lambda a, b, out: np.minimum(a, b, out=out),  # these two take `out` by name only
    "maximum": lambda a, b, out: np.maximum(a, b, out=out),
}
