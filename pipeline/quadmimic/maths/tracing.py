"""Recording what a function of `Maths` computes, so that it can be replayed faster or written as C."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from quadmimic.maths import FLOATS, Maths

FUNCTIONS = ("sqrt", "sin", "cos", "exp", "log", "floor", "arctan2", "minimum", "maximum", "where")


class Symbol:
    """The result of one operation, named as in NumPy. Operands are symbols or constants."""

    __array_ufunc__ = None  # so that `array * symbol` is recorded too

    def __init__(self, tape: "Tape", operation: str, operands: tuple, size: int | None) -> None:
        self.tape, self.operation, self.operands = tape, operation, operands
        self.size = size  # of a network's row; None for one number

    @property
    def shape(self) -> tuple:
        return (self.size,)

    def __getitem__(self, index: tuple) -> "Symbol":
        start, stop, _ = index[-1].indices(self.size)
        return self.tape.record("slice", self, start, size=stop - start)

    def __add__(self, other: Any) -> Any:
        return self if _equals(other, 0) else self.tape.record("add", self, other)

    def __mul__(self, other: Any) -> Any:
        if _equals(other, 0) and self.size is None:
            return 0.0
        return self if _equals(other, 1) else self.tape.record("multiply", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Any:
        return self if _equals(other, 0) else self.tape.record("subtract", self, other)

    def __rsub__(self, other: Any) -> "Symbol":
        return self.tape.record("subtract", other, self)

    def __truediv__(self, other: Any) -> "Symbol":
        return self.tape.record("divide", self, other)

    def __rtruediv__(self, other: Any) -> "Symbol":
        return self.tape.record("divide", other, self)

    def __neg__(self) -> "Symbol":
        return self * -1.0

    def __pow__(self, exponent: int) -> "Symbol":
        return self if exponent == 1 else self * self ** (exponent - 1)

    def __lt__(self, other: Any) -> "Symbol":
        return self.tape.record("less", self, other)

    def __gt__(self, other: Any) -> "Symbol":
        return self.tape.record("less", other, self)

    def __bool__(self) -> bool:
        raise TypeError("A symbol has no value to branch on; use `where`.")


class Tape:
    """Operations in the order that they ran. The same one on the same operands is recorded once."""

    def __init__(self) -> None:
        self._symbols: dict[tuple, Symbol] = {}
        self.maths = Maths(*(partial(self._call, name) for name in FUNCTIONS))

    def input(self, *name: Any, size: int | None = None) -> Symbol:
        return self.record("input", *name, size=size)

    def record(self, operation: str, *operands: Any, size: int | None = None) -> Symbol:
        key = (operation, size, *((id(x),) if isinstance(x, Symbol | np.ndarray) else x for x in operands))
        if size is None and operation != "item":
            size = next((x.size for x in operands if isinstance(x, Symbol) and x.size), None)
        return self._symbols.setdefault(key, Symbol(self, operation, operands, size))

    def needed_for(self, outputs: Any) -> list[Symbol]:
        """The symbols that `outputs` depend on, in order."""
        needed = {x for x in leaves(outputs) if isinstance(x, Symbol)}
        for symbol in reversed(self._symbols.values()):
            if symbol in needed:
                needed.update(x for x in symbol.operands if isinstance(x, Symbol))
        return [symbol for symbol in self._symbols.values() if symbol in needed]

    def _call(self, name: str, *operands: Any) -> Any:
        if any(isinstance(x, Symbol | np.ndarray) for x in operands):
            return self.record(name, *operands)
        return getattr(FLOATS, name)(*operands)


def leaves(nest: Any) -> Iterator[Any]:
    """The numbers in nested tuples, in order."""
    if isinstance(nest, tuple):
        for part in nest:
            yield from leaves(part)
    elif nest is not None:
        yield nest


def map_leaves(function: Callable[[Any], Any], nest: Any) -> Any:
    if isinstance(nest, tuple):
        parts = [map_leaves(function, part) for part in nest]
        return nest._make(parts) if hasattr(nest, "_make") else tuple(parts)
    return None if nest is None else function(nest)


def _equals(operand: Any, value: int) -> bool:
    return isinstance(operand, int | float) and operand == value
