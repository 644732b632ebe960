"""A controller's step as a tape of operations, recorded from the law that NNControl runs."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from quadmimic.control.conventions import Conventions
from quadmimic.control.law import Law
from quadmimic.control.neural.controller import NNControl
from quadmimic.export.origin import MovingOrigin, coordinates_in_memory
from quadmimic.maths import FLOATS, ZERO, Maths, subtract
from quadmimic.maths.rows import Algebra
from quadmimic.maths.tracing import Symbol, Tape, leaves, map_leaves
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.rotations import normalise
from quadmimic.physics.state import REFERENCE_COLUMNS, STATE_SIZE, Command, Reference, State

TARGET_SIZE, FULL_TARGET_SIZE = REFERENCE_COLUMNS.index("ax"), len(REFERENCE_COLUMNS)


@dataclass(frozen=True)
class Graph:
    inputs: dict[str, Symbol]  # state, target and memory, which is all zeros at the start of a flight
    outputs: dict[str, Symbol]  # rpm, throttle or rates, and next_memory
    symbols: list[Symbol]  # in the order to compute them, without the inputs
    law: Law
    airframe: Airframe
    rate: int  # Hz
    output: str  # "rpm" or "rates"
    origin_moves: bool  # the memory's last three numbers are a local origin, which follows the drone if this is set

    @property
    def unit(self) -> str:
        """Of the commands: "rpm", "rates", or "throttle" for an airframe with no rotor speeds."""
        return next(iter(self.outputs))

    def commands(self, command: Command) -> tuple:
        """The law's command as the export gives it."""
        return _commands(FLOATS, command, self.airframe, self.unit)

    @property
    def multiply_adds(self) -> int:
        return sum(symbol.operands[1].size for symbol in self.symbols if symbol.operation == "matmul")


def trace(controller: NNControl, rate: int, full_target: bool, start_range: float | None = None) -> Graph:
    """With the airframe and the period fixed, all that depends on them alone becomes a constant.

    A flight that starts further than `start_range` from the origin gets NaN for its commands.
    """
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
    units: tuple = tuple(rows.unstack(inputs["memory"]))
    origin, refusal = units[-3:], 0.0
    if (axes := coordinates_in_memory(law, 1 / rate)) is not None:
        moving = MovingOrigin(axes, start_range)
        origin, distance = moving.follow(xp, origin, state.position)
        units = moving.shifted(units, subtract(origin, units[-3:]))
        state = state._replace(position=subtract(state.position, origin))
        target = target._replace(position=subtract(target.position, origin))
        refusal = xp.where(distance > start_range, math.nan, 0.0) if start_range else 0.0
    command, memory = law.step(xp, _unpack(units, inputs["memory"], law.rest()), state, target, 1 / rate)

    numbers, layers = _numbers_and_rows(memory)
    unit = "rates" if controller.output == "rates" else "rpm" if controller.airframe.has_rotor_speeds else "throttle"
    outputs = {
        unit: rows.stack([each + refusal for each in _commands(xp, command, controller.airframe, unit)]),
        "next_memory": rows.join((rows.stack(numbers), *layers, rows.stack(origin))),
    }
    symbols = [symbol for symbol in tape.needed_for(tuple(outputs.values())) if symbol.operation != "input"]
    return Graph(inputs, outputs, symbols, law, controller.airframe, rate, controller.output, axes is not None)


def _commands(xp: Maths, command: Command, airframe: Airframe, unit: str) -> tuple:
    return Conventions(motor_unit=unit).command(xp, command, airframe, 1.0) if unit == "throttle" else command.flat()


def pack(memory: Any) -> np.ndarray:
    """A law's memory as an export holds it, near the world's origin."""
    numbers, layers = _numbers_and_rows(memory)
    return np.hstack([numbers, *layers, ZERO]).astype(np.float32)


def _numbers_and_rows(memory: Any) -> tuple[tuple, tuple]:
    return tuple(leaves(memory._replace(layers=()))), tuple(leaves(memory.layers))


def _unpack(units: tuple, packed: Symbol, rest: Any) -> Any:
    """The law's memory, with its numbers from `units` and its rows from `packed`."""
    used = 0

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
