"""A tape as one LLVM function, which works on a few drones at once, one in each lane of the processor's vectors.

A number is a vector in a register. A network's row is an array of such vectors on the stack, worked on by a loop.
The text holds only names and floats that are made here.
"""

import math
import struct
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from quadmimic.maths.tracing import Symbol

ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
INTRINSICS = {"sqrt": "sqrt", "sin": "sin", "cos": "cos", "log": "log", "floor": "floor", "arctan2": "atan2"}
UNCHANGED = ("stop_gradient", "limit_gradient")  # these matter only to the gradient
COLUMN_BLOCKS = (8, 4, 1)  # sums of a matrix product that are kept in registers at once
BLOCK_LENGTH = 150  # instructions; the time to compile a basic block grows faster than its length
SERIES_TERMS = {4: 7, 8: 13}  # of the exponential's series, by the bytes in a float, to reach its precision


class Function:
    """`void kernel(ptr constants, ptr table, ...)`. Each table is `[lines, drones]`, and no two may overlap.

    `constants` points to the addresses of `arrays`: the weights, and the numbers that differ from drone to drone.
    """

    def __init__(
        self,
        inputs: Sequence[Sequence],
        outputs: Sequence[Sequence],
        symbols: list[Symbol],
        drones: int,
        lanes: int,
        dtype: type,
    ) -> None:
        self._drones, self._lanes, self._precision = drones, lanes, np.finfo(dtype)
        self._float = "float" if self._precision.bits == 32 else "double"
        self._vector, self._flags = f"<{lanes} x {self._float}>", f"<{lanes} x i1>"
        self.arrays: dict[int, np.ndarray] = {}  # by identity, in the order of their addresses
        self._names: dict[Symbol, str] = {}  # of a number, or of the pointer to a row
        self._lines: dict[Symbol, tuple[str, int]] = {}  # the table and line of each input that is a number
        self._numbers, self._entry, self._body, self._declared = count(), [""], [""], dict[str, str]()

        tables = [f"%table{index}" for index in range(len(inputs) + len(outputs))]
        starts = [self._offset(table, "%drone", self._float) for table in tables]
        for start, table in zip(starts, inputs, strict=False):
            self._read(start, table)
        # Results are stored as soon as they are known, which frees their registers.
        homes: dict[Any, list[tuple[str, int, Any]]] = {}
        for start, table in zip(starts[len(inputs) :], outputs, strict=True):
            for line, value in _with_lines(table):
                is_computed = isinstance(value, Symbol) and value.operation != "input"
                homes.setdefault(value if is_computed else None, []).append((start, line, value))
        for number, symbol in enumerate([None, *symbols]):
            if symbol is not None:
                self._names[symbol] = self._row(symbol) if symbol.size else self._number(symbol)
            for home in homes.get(symbol, ()):
                self._write(*home)
            if not number % BLOCK_LENGTH:
                self._start_block()

        # The last group of drones overlaps the one before, where the lanes do not divide them.
        self.text = "\n".join([
            *self._declared.values(),
            f"define void @kernel(ptr %constants, {', '.join(f'ptr noalias {table}' for table in tables)}) {{",
            "entry:", *self._entry, "br label %group", "group:",
            "%first = phi i64 [0, %entry], [%next, %end]",
            f"%drone = call i64 @llvm.umin.i64(i64 %first, i64 {drones - lanes})",
            *self._body, "br label %end", "end:",
            f"%next = add i64 %first, {lanes}", f"%more = icmp ult i64 %next, {drones}",
            "br i1 %more, label %group, label %done", "done:", "ret void", "}",
            "declare i64 @llvm.umin.i64(i64, i64)",
        ])  # fmt: skip

    def _emit(self, instruction: str) -> str:
        self._body.append(f"{(name := f'%v{next(self._numbers)}')} = {instruction}")
        return name

    def _start_block(self) -> str:
        label = f"b{next(self._numbers)}"
        self._body += [f"br label %{label}", f"{label}:"]
        return label

    def _loop(self, times: int, body: Callable[..., Any], sums: int = 0) -> list[str]:
        """`body` takes the index and the `sums` so far, which start at zero, and gives their next values."""
        before, label = self._start_block(), self._start_block()
        index, *totals = (f"%v{next(self._numbers)}" for _ in range(1 + sums))
        top = len(self._body)
        results, last = body(index, *totals) or [], self._start_block()
        following = self._emit(f"add i64 {index}, 1")
        self._body[top:top] = [
            f"{index} = phi i64 [0, %{before}], [{following}, %{last}]",
            *(
                f"{total} = phi {self._vector} [zeroinitializer, %{before}], [{result}, %{last}]"
                for total, result in zip(totals, results, strict=True)
            ),
        ]
        more = self._emit(f"icmp ult i64 {following}, {times}")
        self._body += [f"br i1 {more}, label %{label}, label %{label}.after", f"{label}.after:"]
        return results

    def _offset(self, pointer: str, index: Any, element: str) -> str:
        return self._emit(f"getelementptr {element}, ptr {pointer}, i64 {index}")

    def _line(self, start: str, line: Any) -> str:
        return self._offset(start, line, f"[{self._drones} x {self._float}]")

    def _load(self, pointer: str) -> str:
        return self._emit(f"load {self._vector}, ptr {pointer}, align 4")

    def _store(self, value: str, pointer: str) -> None:
        self._body.append(f"store {self._vector} {value}, ptr {pointer}, align 4")

    def _unit(self, row: str, index: Any) -> str:
        return self._offset(row, index, self._vector)

    def _new_row(self, size: int) -> str:
        self._entry.append(f"{(name := f'%v{next(self._numbers)}')} = alloca [{size} x {self._vector}]")
        return name

    def _copy(self, size: int, source: Callable[[str], str], target: Callable[[str], str]) -> None:
        self._loop(size, lambda i: self._store(self._load(source(i)), target(i)))

    def _read(self, start: str, table: Sequence[Symbol]) -> None:
        for line, symbol in _with_lines(table):
            if symbol.size:
                row, lines = self._names.setdefault(symbol, self._new_row(symbol.size)), self._line(start, line)
                self._copy(symbol.size, partial(self._line, lines), partial(self._unit, row))
            else:
                self._lines[symbol] = start, line

    def _write(self, start: str, line: int, value: Any) -> None:
        lines = self._line(start, line)
        if isinstance(value, Symbol) and value.size:
            self._copy(value.size, partial(self._unit, self._names[value]), partial(self._line, lines))
        else:
            self._store(self._value(value), lines)

    def _literal(self, value: float) -> str:
        with np.errstate(over="ignore"):
            rounded = float(self._precision.dtype.type(value))
        return f"splat ({self._float} 0x{struct.pack('>d', rounded).hex()})"

    def _address(self, array: np.ndarray) -> str:
        self.arrays.setdefault(id(array), array)
        return self._emit(f"load ptr, ptr {self._offset('%constants', list(self.arrays).index(id(array)), 'ptr')}")

    def _broadcast(self, array: str, index: Any) -> str:
        number = self._emit(f"load {self._float}, ptr {self._offset(array, index, self._float)}")
        first = self._emit(f"insertelement {self._vector} poison, {self._float} {number}, i64 0")
        return self._emit(
            f"shufflevector {self._vector} {first}, {self._vector} poison, <{self._lanes} x i32> zeroinitializer"
        )

    def _value(self, operand: Any, unit: str | None = None) -> str:
        """A number; or, inside a row's loop, this `unit` of a row."""
        if not isinstance(operand, Symbol):
            if not np.ndim(operand):
                return self._literal(operand)
            array = self._address(operand)
            return self._broadcast(array, unit) if unit else self._load(self._offset(array, "%drone", self._float))
        if operand in self._lines:
            return self._load(self._line(*self._lines[operand]))
        if operand.size:
            return self._load(self._unit(self._names[operand], unit))
        if operand.operation == "less":
            return self._emit(f"uitofp {self._flags} {self._names[operand]} to {self._vector}")
        return self._names[operand]

    def _number(self, symbol: Symbol, unit: str | None = None) -> str:
        operation, operands, vector = symbol.operation, symbol.operands, self._vector
        if operation == "item":
            return self._load(self._unit(self._names[operands[0]], operands[1]))
        if operation == "where":
            test, yes, no = operands
            if isinstance(test, Symbol) and test.operation == "less" and not test.size:
                flags = self._names[test]
            else:
                flags = self._emit(f"fcmp one {vector} {self._value(test, unit)}, zeroinitializer")
            return self._select(flags, self._value(yes, unit), self._value(no, unit))
        a, *rest = (self._value(each, unit) for each in operands)
        if operation in ARITHMETIC:
            return self._emit(f"{ARITHMETIC[operation]} {vector} {a}, {rest[0]}")
        if operation in INTRINSICS:
            return self._intrinsic(INTRINSICS[operation], a, *rest)
        if operation in ("minimum", "maximum"):
            return self._bound(operation, a, *rest)
        if operation == "less":
            flags = self._emit(f"fcmp olt {vector} {a}, {rest[0]}")
            return self._emit(f"uitofp {self._flags} {flags} to {vector}") if unit else flags
        if operation == "tanh":
            grown = self._exp(self._emit(f"fadd {vector} {a}, {a}"))
            less, more = (self._emit(f"fadd {vector} {grown}, {self._literal(each)}") for each in (-1, 1))
            return self._emit(f"fdiv {vector} {less}, {more}")
        assert operation in ("exp", *UNCHANGED), operation
        return self._exp(a) if operation == "exp" else a

    def _select(self, flags: str, yes: str, no: str) -> str:
        return self._emit(f"select {self._flags} {flags}, {self._vector} {yes}, {self._vector} {no}")

    def _bound(self, operation: str, value: str, bound: str) -> str:
        """A NaN `value` stays NaN."""
        test = "olt" if operation == "minimum" else "ogt"
        return self._select(self._emit(f"fcmp {test} {self._vector} {bound}, {value}"), bound, value)

    def _intrinsic(self, name: str, *operands: str) -> str:
        name = f"@llvm.{name}.v{self._lanes}f{self._precision.bits}"
        self._declared[name] = f"declare {self._vector} {name}({', '.join([self._vector] * len(operands))})"
        return self._emit(f"call {self._vector} {name}({', '.join(f'{self._vector} {each}' for each in operands)})")

    def _exp(self, x: str) -> str:
        """As 2^k exp(r), with a small r. LLVM's own would call the C library once for each lane."""
        vector, precision, literal = self._vector, self._precision, self._literal
        largest = (precision.maxexp - 2) * math.log(2)
        x = self._bound("minimum", self._bound("maximum", x, literal(-largest)), literal(largest))
        # Adding this constant rounds to a whole number, and leaves the bits of 2^k's exponent at the low end.
        rounder = literal(1.5 * 2.0**precision.nmant + precision.maxexp - 1)
        shifted = self._intrinsic("fmuladd", x, literal(1 / math.log(2)), rounder)
        rest = self._intrinsic("fmuladd", self._emit(f"fsub {vector} {shifted}, {rounder}"), literal(-math.log(2)), x)
        series = literal(0.0)
        for power in reversed(range(SERIES_TERMS[precision.dtype.itemsize])):
            series = self._intrinsic("fmuladd", series, rest, literal(1 / math.factorial(power)))
        whole = f"<{self._lanes} x i{precision.bits}>"
        bits = self._emit(f"bitcast {vector} {shifted} to {whole}")
        bits = self._emit(f"shl {whole} {bits}, splat (i{precision.bits} {precision.nmant})")
        return self._emit(f"fmul {vector} {series}, {self._emit(f'bitcast {whole} {bits} to {vector}')}")

    def _row(self, symbol: Symbol) -> str:
        operation, operands, (size,) = symbol.operation, symbol.operands, symbol.shape
        if operation == "slice":
            return self._unit(self._names[operands[0]], operands[1])
        row = self._new_row(size)
        if operation in ("stack", "join"):
            for start, part in _with_lines(operands):
                target = self._unit(row, start)
                if operation == "stack":
                    self._store(self._value(part), target)
                else:
                    self._copy(part.size, partial(self._unit, self._names[part]), partial(self._unit, target))
        elif operation in ("matmul", "matmul_transposed"):
            self._multiply(row, size, operands[0], operands[1], transposed=operation != "matmul")
        else:
            self._loop(size, lambda i: self._store(self._number(symbol, i), self._unit(row, i)))
        return row

    def _multiply(self, result: str, columns: int, row: Symbol, matrix: np.ndarray, transposed: bool) -> None:
        weights, (rows,), done = self._address(matrix), row.shape, 0
        down, across = (1, rows) if transposed else (columns, 1)  # floats to the next weight of a column, and of a row

        def block(first: int, width: int, index: str) -> None:
            column = self._emit(f"add i64 {self._emit(f'mul i64 {index}, {width}')}, {first}")
            corner, target = self._offset(weights, column, f"[{across} x {self._float}]"), self._unit(result, column)

            def accumulate(i: str, *sums: str) -> list[str]:
                unit, line = self._value(row, i), self._offset(corner, i, f"[{down} x {self._float}]")
                factors = [self._broadcast(line, j * across) for j in range(width)]
                return [self._intrinsic("fmuladd", unit, *pair) for pair in zip(factors, sums, strict=True)]

            for j, total in enumerate(self._loop(rows, accumulate, width)):
                self._store(total, self._unit(target, j))

        for width in COLUMN_BLOCKS:
            if blocks := (columns - done) // width:
                self._loop(blocks, partial(block, done, width))
                done += blocks * width


def _with_lines(values: Sequence[Any]) -> list[tuple[int, Any]]:
    """Each value with the line at which it starts, where a row takes a line for each unit."""
    placed, line = [], 0
    for value in values:
        placed.append((line, value))
        line += (value.size or 1) if isinstance(value, Symbol) else 1
    return placed
