"""A controller's step as a tape of operations, recorded from the law that NNControl runs."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from quadmimic.control.law import Law
from quadmimic.control.neural.controller import NNControl
from quadmimic.maths.rows import Algebra
from quadmimic.maths.tracing import Symbol, Tape, leaves, map_leaves
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.rotations import normalise
from quadmimic.physics.state import REFERENCE_COLUMNS, STATE_SIZE, Reference, State

TARGET_SIZE, FULL_TARGET_SIZE = REFERENCE_COLUMNS.index("ax"), len(REFERENCE_COLUMNS)


@dataclass(frozen=True)
class Graph:
    inputs: dict[str, Symbol]  # state, target and memory, which is all zeros at the start of a flight
    outputs: dict[str, Symbol]  # rpm or rates, and next_memory
    symbols: list[Symbol]  # in the order to compute them, without the inputs
    law: Law
    airframe: Airframe
    rate: int  # Hz
    output: str  # "rpm" or "rates"

    @property
    def multiply_adds(self) -> int:
        return sum(symbol.operands[1].size for symbol in self.symbols if symbol.operation == "matmul")


def trace(controller: NNControl, rate: int, full_target: bool) -> Graph:
    """With the airframe and the period fixed, all that depends on them alone becomes a constant."""
    tape, law = Tape(), controller.law
    rows = tape.maths.rows
    xp = replace(tape.maths, rows=replace(rows, matmul=partial(_multiply_unknowns, rows)))
    sizes = {
        "state": STATE_SIZE,
        "target": FULL_TARGET_SIZE if full_target else TARGET_SIZE,
        "memory": len(pack(law.rest())),
    }
    inputs = {name: tape.input(name, size=size) for name, size in sizes.items()}

    state, target = State.of(rows.unstack(inputs["state"])), Reference.of(rows.unstack(inputs["target"]))
    state = state._replace(quaternion=normalise(xp, state.quaternion))
    command, memory = law.step(xp, _unpack(rows, inputs["memory"], law.rest()), state, target, 1 / rate)

    numbers, layers = _numbers_and_rows(memory)
    outputs = {controller.output: rows.stack(command.flat()), "next_memory": rows.join((rows.stack(numbers), *layers))}
    symbols = [symbol for symbol in tape.needed_for(tuple(outputs.values())) if symbol.operation != "input"]
    return Graph(inputs, outputs, symbols, law, controller.airframe, rate, controller.output)


def pack(memory: Any) -> np.ndarray:
    """A law's memory as an export holds it."""
    numbers, layers = _numbers_and_rows(memory)
    return np.hstack([numbers, *layers]).astype(np.float32)


def _numbers_and_rows(memory: Any) -> tuple[tuple, tuple]:
    return tuple(leaves(memory._replace(layers=()))), tuple(leaves(memory.layers))


def _unpack(rows: Algebra, packed: Symbol, rest: Any) -> Any:
    units, used = rows.unstack(packed), 0

    def take(template: Any) -> Symbol:
        nonlocal used
        start, used = used, used + np.size(template)
        return packed[..., start:used] if np.ndim(template) else units[start]

    return map_leaves(take, rest)


def _multiply_unknowns(rows: Algebra, row: Symbol, matrix: np.ndarray) -> Symbol:
    """A product in which the row's constants have become a bias, so that their weights take no time or space."""
    unknowns: list[Symbol] = []
    units: list[Any] = []
    for part in row.operands if row.operation == "join" else (row,):
        is_stack = part.operation == "stack"
        units += part.operands if is_stack else [part] * part.size
        unknowns.append(rows.stack([x for x in part.operands if isinstance(x, Symbol)]) if is_stack else part)
    is_known = np.array([not isinstance(unit, Symbol) for unit in units])
    if not is_known.any():
        return rows.matmul(row, matrix)
    bias = np.array([unit for unit in units if not isinstance(unit, Symbol)], np.float32) @ matrix[is_known]
    return rows.matmul(rows.join(unknowns), matrix[~is_known]) + bias
