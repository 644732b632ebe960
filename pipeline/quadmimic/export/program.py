"""The graph as C statements, in slices that each fit one tick of a flight controller."""

from collections import Counter
from typing import Any

import numpy as np

from quadmimic.export.graph import Graph
from quadmimic.maths.tracing import Symbol

EXPRESSIONS = {
    "add": "({} + {})", "subtract": "({} - {})", "multiply": "({} * {})", "divide": "({} / {})",
    "less": "({} < {})", "where": "({} ? {} : {})", "minimum": "least({}, {})", "maximum": "most({}, {})",
    "sqrt": "sqrtf({})", "sin": "sinf({})", "cos": "cosf({})", "exp": "expf({})", "log": "logf({})",
    "floor": "floorf({})", "arctan2": "atan2f({}, {})",
}  # fmt: skip
BLOCK_WIDTHS = (24, 16, 8, 4, 1)  # sums that a product keeps in registers, of which a Cortex-M4F has 32

# Instructions on a Cortex-M4F at -Os, rounded up from counts under QEMU.
# A Crazyflie's tick has room for 40,000 with the glue, and with the PID too while a first step is under way.
WHOLE_STEP_INSTRUCTIONS, SLICE_INSTRUCTIONS = 34_500, 32_000
INSTRUCTIONS = {
    "tanh": 36, "sin": 110, "cos": 110, "exp": 80, "log": 80, "arctan2": 130, "floor": 25,
    "minimum": 6, "maximum": 6, "where": 5, "stack": 2, "join": 5, "item": 1, "slice": 0,
}  # fmt: skip
ARITHMETIC_INSTRUCTIONS, LOOP_INSTRUCTIONS = 2, 3
LIFETIME = 1500  # statements for which a number stays a local; longer ones would fill a small task's stack
ORIGIN_BYTES = 24  # of RAM: three doubles
LIBRARY_BYTES, STATEMENT_BYTES = 2_500, 8  # of flash: the loops and the parts of libm that a step calls; one statement


def literal(value: Any) -> str:
    return f"{np.float32(value):.8e}f"


class Program:
    """Numbers become locals. Rows become arrays in the state struct, unless one expression can stand for them.

    A number that is read much later, or by a later slice, is kept in the struct too.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.slices: list[list[str]] = [[]]
        self.constants: dict[str, np.ndarray] = {}
        self.scratch: dict[str, int] = {}  # the struct's arrays, and their lengths
        self.block_widths: set[int] = set()
        self._is_sliced = sum(map(_instructions, graph.symbols)) > WHOLE_STEP_INSTRUCTIONS
        self._names = {symbol: name for name, symbol in graph.inputs.items()} | {graph.inputs["memory"]: "self->memory"}
        self._spent = 0  # instructions of the last slice
        self._lines: dict[Symbol, tuple[int, int]] = {}  # the slice and the statement that define each local
        self._homes: dict[Symbol, str] = {}  # where in the struct a local is kept

        readers = Counter(x for symbol in graph.symbols for x in symbol.operands if isinstance(x, Symbol))
        multiplied = {symbol.operands[0] for symbol in graph.symbols if symbol.operation == "matmul"}
        for number, symbol in enumerate(graph.symbols):
            if symbol.operation != "matmul":
                self._spend(_instructions(symbol))
            if symbol.size is None:
                self._define_number(f"v{number}", symbol)
            elif (
                symbol.operation in ("stack", "join", "matmul", "tanh")
                or symbol in multiplied
                or (symbol.operation != "slice" and readers[symbol] > 1)
            ):
                self._define_row(f"row{number}", symbol)
        for array, row in zip(("command", "self->memory"), graph.outputs.values(), strict=True):
            self._loop(row.size, f"{array}[i] = {self._value(row, 'i')};")

    @property
    def flash_bytes(self) -> int:
        weights = sum(values.size for values in self.constants.values())
        return LIBRARY_BYTES + STATEMENT_BYTES * sum(map(len, self.slices)) + 4 * weights

    @property
    def ram_bytes(self) -> int:
        return ORIGIN_BYTES + 4 * (sum(self.scratch.values()) + self.graph.inputs["memory"].shape[0])

    def _spend(self, instructions: int) -> None:
        """Start another slice if the last has no room for this much."""
        if self._is_sliced and self._spent + instructions > SLICE_INSTRUCTIONS and self.slices[-1]:
            self.slices.append([])
            self._spent = 0
        self._spent += instructions

    def _write(self, statement: str) -> None:
        self.slices[-1].append(statement)

    def _loop(self, count: int | None, body: str) -> None:
        self._write(f"for (int i = 0; i < {count}; ++i) {body}")

    def _define_number(self, name: str, symbol: Symbol) -> None:
        value = self._expression(symbol, "")
        if symbol.operation == "item":  # reading it again costs less than keeping it on the stack
            self._names[symbol] = value
        else:
            self._names[symbol], self._lines[symbol] = name, (len(self.slices) - 1, len(self.slices[-1]))
            self._write(f"const {'int' if symbol.operation == 'less' else 'float'} {name} = {value};")

    def _keep(self, local: Symbol, home: str) -> None:
        """It is stored as soon as it is known, so that it need not wait on the stack."""
        part, line = self._lines[local]
        self.slices[part][line] += f" {home} = {self._names[local]};"

    def _kept(self, local: Symbol) -> str:
        if local not in self._homes:
            self._homes[local], self.scratch["numbers"] = f"self->numbers[{len(self._homes)}]", len(self._homes) + 1
            self._keep(local, self._homes[local])
        return self._homes[local]

    def _define_row(self, name: str, symbol: Symbol) -> None:
        self.scratch[name], operands, name = symbol.shape[0], symbol.operands, f"self->{name}"
        if symbol.operation == "stack":
            for index, each in enumerate(operands):
                if isinstance(each, Symbol) and each in self._lines:
                    self._keep(each, f"{name}[{index}]")
                else:
                    self._write(f"{name}[{index}] = {self._value(each, '')};")
        elif symbol.operation == "join":
            for start, row in zip(np.cumsum([0, *(row.size for row in operands)]), operands, strict=False):
                self._loop(row.size, f"{name}[{start} + i] = {self._value(row, 'i')};")
        elif symbol.operation == "matmul":
            row, matrix = operands
            for start, width in _blocks(matrix.shape[1]):
                self._spend(_block_instructions(row.size, width))
                self.block_widths.add(width)
                weights = self._constant(matrix[:, start : start + width])
                self._write(f"multiply{width}({name} + {start}, {self._names[row]}, {weights}, {row.size});")
        elif symbol.operation == "tanh":  # clamped in a loop of its own, or the compiler branches on it
            self._loop(symbol.size, f"{name}[i] = clamped({self._value(operands[0], 'i')});")
            self._write(f"squash({name}, {symbol.size});")
        else:
            self._loop(symbol.size, f"{name}[i] = {self._expression(symbol, 'i')};")
        self._names[symbol] = name

    def _value(self, operand: Any, index: str) -> str:
        """C for a number, or for one element of a row."""
        if not isinstance(operand, Symbol):
            return f"{self._constant(operand)}[{index}]" if np.ndim(operand) else literal(operand)
        if operand in self._lines and self._lines[operand] < (len(self.slices) - 1, len(self.slices[-1]) - LIFETIME):
            return self._kept(operand)
        if operand in self._names:
            return self._names[operand] + (f"[{index}]" if operand.size else "")
        return self._expression(operand, index)

    def _expression(self, symbol: Symbol, index: str) -> str:
        if symbol.operation in ("item", "slice"):
            row, start = symbol.operands
            return self._value(row, f"{start} + {index}" if symbol.operation == "slice" else str(start))
        return EXPRESSIONS[symbol.operation].format(*(self._value(each, index) for each in symbol.operands))

    def _constant(self, values: np.ndarray) -> str:
        name = f"weights{len(self.constants)}"
        self.constants[name] = values
        return name


def _blocks(columns: int) -> list[tuple[int, int]]:
    """The first column and the width of each block of a matrix."""
    blocks, start = [], 0
    while start < columns:
        blocks.append((start, next(width for width in BLOCK_WIDTHS if start + width <= columns)))
        start += blocks[-1][1]
    return blocks


def _block_instructions(rows: int, width: int) -> int:
    return (rows + 1) * (2 * width + 5)  # a load and a multiply-add for each weight, and the loop


def _instructions(symbol: Symbol) -> int:
    if symbol.operation == "matmul":
        rows, columns = symbol.operands[1].shape
        return sum(_block_instructions(rows, width) for _, width in _blocks(columns))
    each = INSTRUCTIONS.get(symbol.operation, ARITHMETIC_INSTRUCTIONS)
    return symbol.size * (each + LOOP_INSTRUCTIONS * (symbol.operation != "slice")) if symbol.size else each
