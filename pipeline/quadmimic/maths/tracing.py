"""Recording what a function of `Maths` computes, so that it can be written as faster Python, or as C."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np

from quadmimic.maths import FLOATS, Maths
from quadmimic.maths.rows import Algebra

FUNCTIONS = ("sqrt", "sin", "cos", "exp", "log", "floor", "arctan2", "minimum", "maximum", "where")
MAX_EXPONENT = 64


class Symbol:
    """The result of one operation, named as in NumPy. Operands are symbols or constants."""

    __array_ufunc__ = None  # so that `array * symbol` is recorded too

    def __init__(self, tape: Tape, operation: str, operands: tuple, size: int | None) -> None:
        self.tape, self.operation, self.operands = tape, operation, operands
        self.size = size  # of a network's row; None for one number

    @property
    def shape(self) -> tuple:
        return (self.size,)

    def __getitem__(self, index: tuple) -> Symbol:
        start, stop, stride = index[-1].indices(self.size)
        if stride != 1:
            raise TypeError("A row of symbols takes only plain slices.")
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

    def __rsub__(self, other: Any) -> Symbol:
        return self.tape.record("subtract", other, self)

    def __truediv__(self, other: Any) -> Symbol:
        return self.tape.record("divide", self, other)

    def __rtruediv__(self, other: Any) -> Symbol:
        return self.tape.record("divide", other, self)

    def __neg__(self) -> Symbol:
        return self * -1.0

    def __abs__(self) -> Symbol:
        return self.tape.record("maximum", self, -self)

    def __pow__(self, exponent: float) -> Any:
        if isinstance(exponent, Symbol) or (2 * exponent) % 1 or abs(exponent) > MAX_EXPONENT:
            raise TypeError(f"A symbol takes only small whole and half powers; use `exp` and `log`, not ** {exponent}.")
        if exponent < 0:
            return 1.0 / self**-exponent
        root = self.tape.record("sqrt", self) if exponent % 1 else 1.0
        return math.prod([self] * int(exponent), start=root)

    def __lt__(self, other: Any) -> Symbol:
        return self.tape.record("less", self, other)

    def __gt__(self, other: Any) -> Symbol:
        return self.tape.record("less", other, self)

    def __eq__(self, other: object) -> NoReturn:  # without this, `a == 0` would silently be False
        raise TypeError("A symbol cannot be tested for equality; use `<` or `>`.")

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise TypeError("A symbol has no value to branch on; use `where`.")


class Tape:
    """Operations in the order that they ran. The same one on the same operands is recorded once."""

    def __init__(self) -> None:
        self._symbols: dict[tuple, Symbol] = {}
        functions: dict[str, Any] = {name: partial(self._call, name) for name in FUNCTIONS}
        rows = Algebra(
            matmul=lambda row, matrix: self.record("matmul", row, matrix, size=matrix.shape[1]),
            join=lambda rows: self.record("join", *rows, size=sum(row.size for row in rows)),
            tanh=partial(self.record, "tanh"),
            exp=functions["exp"],
            maximum=functions["maximum"],
            unstack=lambda row: tuple(self.record("item", row, index) for index in range(row.size)),
            stack=lambda numbers: self.record("stack", *numbers, size=len(numbers)),
        )
        self.maths = Maths(**functions, rows=rows)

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
        if name == "where" and (isinstance(operands[0], bool) or operands[1] is operands[2]):
            return operands[1 if operands[0] is not False else 2]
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


def map_leaves(function: Callable[..., Any], nest: Any, *others: Any) -> Any:
    """The same nest, with `function` of each number and of those at its place in the `others`."""
    if isinstance(nest, tuple):
        parts = [map_leaves(function, *alike) for alike in zip(nest, *others, strict=True)]
        return nest._make(parts) if hasattr(nest, "_make") else tuple(parts)
    return None if nest is None else function(nest, *others)


def with_leaves(nest: Any, values: Iterable[Any]) -> Any:
    """The same nest, with these numbers in order."""
    remaining = iter(values)
    return map_leaves(lambda _: next(remaining), nest)


def _equals(operand: Any, value: int) -> bool:
    return isinstance(operand, int | float) and operand == value
