"""A small compiler: it traces a function of `Maths`, and writes the tape out as straight-line code.

Tracing removes the function's calls and tuples, and its repeated, unused and times-zero operations. A batch runs as
machine code, from `maths.native`. The rest of this module writes Python, which is all that the light install has:
floats become nested expressions, and arrays one NumPy call an operation. What depends on the timestep alone is worked
out once. The generated text holds only names and floats that are made here.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from itertools import count
from typing import Any

import numpy as np

from quadmimic.maths import ARRAYS, FLOATS, Maths
from quadmimic.maths.packing import Packing
from quadmimic.maths.tracing import FUNCTIONS, Symbol, Tape, leaves, map_leaves

OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "less": "<"}
CHOICES = {
    "minimum": "({1} if {1} < {0} else {0})",
    "maximum": "({1} if {1} > {0} else {0})",
    "where": "({1} if {0} else {2})",
}
LONGEST_EXPRESSION = 150  # characters, which keeps nesting within the parser's limit

try:
    HAS_LLVM = bool(import_module("llvmlite"))
except ImportError:
    HAS_LLVM = False


class Compiled:
    """`function(xp, *nests, dt)` for FLOATS or ARRAYS. The nests must keep their structure from call to call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._binders: dict[int | None, Callable] = {}
        self._bound_for: tuple | None = None

    def at(self, drones: int | None, nests: tuple, dt: float) -> Callable[..., Any]:
        """The function of `nests` alone: on floats, or on arrays of so many `drones`."""
        if self._bound_for != (drones, dt):
            if drones not in self._binders:
                self._binders = {None: self._binders[None]} if None in self._binders else {}
                self._binders[drones] = self._compile(drones, nests)
            self._bound, self._bound_for = self._binders[drones](dt), (drones, dt)
        return self._bound

    def _compile(self, drones: int | None, nests: tuple) -> Callable:
        if drones is None or not HAS_LLVM:
            return (_FloatWriter() if drones is None else _ArrayWriter(drones)).compile(self._function, nests)
        from quadmimic.maths.native import TableFunction

        packing = Packing((*nests, 0.0), row_rank=2)
        function = TableFunction(lambda xp, given: (self._function(xp, *given),), [packing], drones)
        (results,) = function.results
        return lambda dt: lambda *nests: results.unpack(*function(packing.pack((*nests, dt), drones)))

    def __reduce__(self) -> tuple:
        return Compiled, (self._function,)


class _Writer(ABC):
    xp: Maths
    row_rank: int  # an array with this many axes is a network's row; any other value is a number

    def __init__(self) -> None:
        rows = self.xp.rows
        self.namespace: dict[str, Any] = {name: getattr(self.xp, name) for name in FUNCTIONS}
        self.namespace |= {f"row_{name}": getattr(rows, name) for name in rows.__slots__}
        self.namespace |= {"new": tuple.__new__, "inf": math.inf, "nan": math.nan}
        self.names: dict[Symbol, str] = {}
        self.once: list[str] = []  # statements that depend on the timestep alone
        self.body: list[str] = []
        self._numbers = count()

    def compile(self, function: Callable[..., Any], nests: tuple) -> Callable:
        tape = Tape()

        def declare(value: Any) -> Symbol:
            name = self.new_name()
            symbol = tape.input(name, size=value.shape[-1] if np.ndim(value) == self.row_rank else None)
            self.names[symbol] = name
            return symbol

        inputs, dt = map_leaves(declare, nests), declare(0.0)
        outputs = function(tape.maths, *inputs, dt)
        symbols = [symbol for symbol in tape.needed_for(outputs) if symbol.operation != "input"]
        read = (*leaves(outputs), *(operand for symbol in symbols for operand in symbol.operands))
        self.readers = Counter(each for each in read if isinstance(each, Symbol))
        self.outputs = {each for each in leaves(outputs) if isinstance(each, Symbol)}
        self.steady = {dt}  # the symbols that depend on the timestep alone
        for symbol in symbols:
            if not _is_of_rows(symbol) and self.steady.issuperset(_sources(symbol)):
                self.steady.add(symbol)
                self.assign(self.once, symbol, self.call(symbol, self.plain_text))
        self.write([symbol for symbol in symbols if symbol not in self.steady])

        body = [f"{self.nest(inputs, named=False)} = nests", *self.body, f"return {self.nest(outputs, named=True)}"]
        lines = [*self.once, "def step(*nests):", *(f"    {line}" for line in body), "return step"]
        exec(_code("\n    ".join([f"def bind({self.names[dt]}):", *lines])), self.namespace)
        return self.namespace["bind"]

    def new_name(self) -> str:
        return f"v{next(self._numbers)}"

    def assign(self, statements: list[str], symbol: Symbol, expression: str) -> None:
        self.names[symbol] = self.new_name()
        statements.append(f"{self.names[symbol]} = {expression}")

    def constant(self, value: Any) -> str:
        self.namespace[name := self.new_name()] = value
        return name

    def plain_text(self, operand: Any) -> str:
        if isinstance(operand, Symbol):
            return self.names[operand]
        return self.constant(operand) if isinstance(operand, np.ndarray) else repr(float(operand))

    def text(self, operand: Any) -> str:
        """An operand as it is written in the body of the step."""
        return self.plain_text(operand)

    def nest(self, nest: Any, named: bool) -> str:
        if not isinstance(nest, tuple):
            return self.output(nest) if named else "_" if nest is None else self.names[nest]
        parts = "(" + "".join(f"{self.nest(part, named)}, " for part in nest) + ")"
        return f"new({self.constant(type(nest))}, {parts})" if named and type(nest) is not tuple else parts

    def output(self, value: Any) -> str:
        return "None" if value is None else self.text(value)

    def call(self, symbol: Symbol, text: Callable[[Any], str] | None = None) -> str:
        operands = list(map(text or self.text, symbol.operands))
        if symbol.operation in OPERATORS:
            return f"({operands[0]} {OPERATORS[symbol.operation]} {operands[1]})"
        return f"{'row_' if symbol.size else ''}{symbol.operation}({', '.join(operands)})"

    def write(self, symbols: list[Symbol]) -> None:
        for symbol in symbols:
            (self.write_row if _is_of_rows(symbol) else self.write_number)(symbol)

    def write_row(self, symbol: Symbol) -> None:
        first, *rest = symbol.operands
        if symbol.operation == "item":
            units = f"{self.text(first)}_units"
            if (unstack := f"{units} = row_unstack({self.text(first)})") not in self.body:
                self.body.append(unstack)
            expression = f"{units}[{rest[0]}]"
        elif symbol.operation == "slice":
            expression = f"{self.text(first)}[{':, ' * (self.row_rank - 1)}{rest[0]}:{rest[0] + symbol.size}]"
        elif symbol.operation in ("stack", "join"):
            expression = f"row_{symbol.operation}(({', '.join(map(self.text, symbol.operands))},))"
        else:
            expression = self.call(symbol)
        self.assign(self.body, symbol, expression)

    @abstractmethod
    def write_number(self, symbol: Symbol) -> None: ...


class _FloatWriter(_Writer):
    xp, row_rank = FLOATS, 1

    def write_number(self, symbol: Symbol) -> None:
        if symbol.operation in ("minimum", "maximum"):  # these read each operand twice, so name it first
            for each in symbol.operands:
                if isinstance(each, Symbol) and not self.names[each].isidentifier():
                    self.assign(self.body, each, self.names[each])
        choice = CHOICES.get(symbol.operation)
        expression = choice.format(*map(self.text, symbol.operands)) if choice else self.call(symbol)
        if self.readers[symbol] == 1 and len(expression) < LONGEST_EXPRESSION:
            self.names[symbol] = expression
        else:
            self.assign(self.body, symbol, expression)


class _ArrayWriter(_Writer):
    xp, row_rank = ARRAYS, 2

    def __init__(self, drones: int) -> None:
        super().__init__()
        self.namespace |= {name: getattr(np, name) for name in (*OPERATORS, "empty", "asarray")}
        self._drones = drones
        self._buffers: dict[Symbol, str] = {}
        self._free: list[str] = []

    def text(self, operand: Any) -> str:
        """A single number is made an array once, so that NumPy need not convert it at every call."""
        if not isinstance(operand, Symbol | np.ndarray):
            return self.constant(np.array(operand, float))
        if isinstance(operand, Symbol) and operand in self.steady:
            self.once.append(f"{(name := self.new_name())} = asarray({self.names[operand]})")
            return name
        return self.plain_text(operand)

    def output(self, value: Any) -> str:
        is_constant = value is not None and not isinstance(value, Symbol | np.ndarray)
        return self.constant(np.full(self._drones, value, float)) if is_constant else super().output(value)

    def write_number(self, symbol: Symbol) -> None:
        operands = ", ".join(map(self.text, symbol.operands))
        if symbol.operation == "where" and symbol in self.outputs:
            self.assign(self.body, symbol, f"empty({self._drones})")
            self.body.append(f"{self.names[symbol]}[:] = where({operands})")
        elif symbol.operation in ("where", "less") and symbol not in self.outputs:
            self.assign(self.body, symbol, f"{symbol.operation}({operands})")
        elif symbol in self.outputs:
            self.assign(self.body, symbol, f"{symbol.operation}({operands}, out=empty({self._drones}))")
        else:
            buffer = self._free.pop() if self._free else self.constant(np.empty(self._drones))
            self.names[symbol] = self._buffers[symbol] = buffer
            keyword = "out=" if symbol.operation in CHOICES else ""  # NumPy deprecates a positional `out` for these
            self.body.append(f"{symbol.operation}({operands}, {keyword}{buffer})")
        for each in symbol.operands:
            if isinstance(each, Symbol):
                self.readers[each] -= 1
                if not self.readers[each] and each in self._buffers:
                    self._free.append(self._buffers[each])


def _is_of_rows(symbol: Symbol) -> bool:
    return bool(symbol.size) or symbol.operation == "item"


def _sources(symbol: Symbol) -> list[Symbol]:
    return [each for each in symbol.operands if isinstance(each, Symbol)]


@lru_cache(maxsize=32)
def _code(source: str) -> Any:
    return compile(source, "<quadmimic.maths.compiled>", "exec")
