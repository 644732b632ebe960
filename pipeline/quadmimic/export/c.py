"""The graph as C99, with a self-test of recorded vectors."""

import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from quadmimic.base.files import digest
from quadmimic.control.model import Model
from quadmimic.control.nn_control import NNControl
from quadmimic.export.graph import Graph
from quadmimic.maths.tracing import Symbol
from quadmimic.physics.plant import Plant
from quadmimic.simulation.flight import Course, fly, resting_at
from quadmimic.simulation.trajectories import load_trajectory

SELF_TEST_STEPS = 200
CODE_BYTES = 6_000  # of the step and the parts of libm that it calls, as measured on a Cortex-M4F at -O2
EXPRESSIONS = {
    "add": "({} + {})", "subtract": "({} - {})", "multiply": "({} * {})", "divide": "({} / {})",
    "less": "({} < {})", "where": "({} ? {} : {})", "minimum": "least({}, {})", "maximum": "most({}, {})",
    "sqrt": "sqrtf({})", "sin": "sinf({})", "cos": "cosf({})", "exp": "expf({})", "floor": "floorf({})",
    "arctan2": "atan2f({}, {})",
}  # fmt: skip


def literal(value: Any) -> str:
    return f"{np.float32(value):.8e}f"


def literals(values: np.ndarray) -> str:
    return textwrap.fill(", ".join(map(literal, np.ravel(values))), 110, initial_indent="  ", subsequent_indent="  ")


def render(template: str, **values: Any) -> str:
    """Templates are given numbers and our own code alone, never a user's text."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(literal=literal, literals=literals)
    return environment.get_template(template).render(values)


class Program:
    """Numbers become locals. Rows become arrays in the state struct, unless one expression can stand for them."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.statements: list[str] = []
        self.constants: dict[str, np.ndarray] = {}
        self.rows: dict[str, int] = {}  # scratch arrays and their lengths
        self._names = {symbol: name for name, symbol in graph.inputs.items()} | {graph.inputs["memory"]: "self->memory"}
        readers = Counter(x for symbol in graph.symbols for x in symbol.operands if isinstance(x, Symbol))
        for number, symbol in enumerate(graph.symbols):
            if symbol.size is None:
                kind = "int" if symbol.operation == "less" else "float"
                self.statements.append(f"const {kind} v{number} = {self._expression(symbol, '')};")
                self._names[symbol] = f"v{number}"
            elif symbol.operation in ("stack", "join", "matmul", "tanh") or (
                symbol.operation != "slice" and readers[symbol] > 1
            ):
                self.rows[f"row{number}"] = symbol.size
                self.statements += self._fill(f"self->row{number}", symbol)
                self._names[symbol] = f"self->row{number}"
        self.statements.append(_loop(graph.outputs["rpm"].size, f"rpm[i] = {self._value(graph.outputs['rpm'], 'i')};"))
        memory = graph.outputs["next_memory"]
        self.statements.append(_loop(memory.size, f"self->memory[i] = {self._value(memory, 'i')};"))

    @property
    def flash_bytes(self) -> int:
        return CODE_BYTES + 4 * sum(values.size for values in self.constants.values())

    @property
    def ram_bytes(self) -> int:
        return 4 * (sum(self.rows.values()) + self.graph.inputs["memory"].shape[0])

    def files(self, model: Model) -> dict[str, Any]:
        design = model.design
        facts = {
            "program": self, "hash": digest(model.content), "rate": design.rate,
            "rotors": len(design.airframe.rotors), "hover": design.airframe.hover_rpm,
            "memory": self.graph.inputs["memory"].size, "recording": record_vectors(model, SELF_TEST_STEPS),
        }  # fmt: skip
        return {name: render(name, **facts) for name in ("quadmimic.h", "quadmimic.c", "selftest.c")}

    def _fill(self, name: str, symbol: Symbol) -> list[str]:
        operands = symbol.operands
        if symbol.operation == "stack":
            return [f"{name}[{index}] = {self._value(each, '')};" for index, each in enumerate(operands)]
        if symbol.operation == "join":
            starts = np.cumsum([0, *(row.size for row in operands)])
            return [
                _loop(row.size, f"{name}[{start} + i] = {self._value(row, 'i')};")
                for start, row in zip(starts, operands, strict=False)
            ]
        if symbol.operation == "matmul":
            row, matrix = operands
            weights = f"{self._constant(matrix)} + {symbol.size} * i"
            add_scaled = f"add_scaled({name}, {weights}, {self._value(row, 'i')}, {symbol.size});"
            return [_loop(symbol.size, f"{name}[i] = 0.0f;"), _loop(row.size, add_scaled)]
        if symbol.operation == "tanh":  # clamped in a loop of its own, or the compiler branches on it
            clamped = f"most(least({self._value(operands[0], 'i')}, 10.0f), -10.0f)"
            return [
                _loop(symbol.size, f"{name}[i] = {clamped};"),
                _loop(symbol.size, f"{name}[i] = squash({name}[i]);"),
            ]
        return [_loop(symbol.size, f"{name}[i] = {self._expression(symbol, 'i')};")]

    def _value(self, operand: Any, index: str) -> str:
        """C for a number, or for one element of a row."""
        if not isinstance(operand, Symbol):
            return f"{self._constant(operand)}[{index}]" if np.ndim(operand) else literal(operand)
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


def record_vectors(model: Model, steps: int) -> np.ndarray:
    """[steps, 13 + 10 + rotors]: the state, target and NNControl's command along a flight in the twin."""
    design = model.design
    targets = load_trajectory("noise", design.rate, steps / design.rate)[:, :7, None]
    course = Course(Plant(design.airframe), design.rate, resting_at(0.2, -0.1, 0.9, 0.3), targets)
    flight = fly(NNControl(model), course, "twin")
    return np.hstack([flight.states, flight.targets, np.zeros((steps, 3, 1)), flight.commands])[..., 0]


def _loop(count: int | None, body: str) -> str:
    return f"for (int i = 0; i < {count}; ++i) {body}"
