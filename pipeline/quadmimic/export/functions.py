"""The bodies of small C functions beside the step: the hand-back supervisor, and the controller's status."""

from collections.abc import Mapping
from typing import Any

from quadmimic.control.geometric.law import Geometric
from quadmimic.control.geometric.status import flags
from quadmimic.control.supervisor import Envelope, SupervisorMemory, supervise
from quadmimic.export.program import EXPRESSIONS, literal
from quadmimic.maths.tracing import Symbol, Tape, leaves, with_leaves
from quadmimic.physics.state import State

STANDALONE = EXPRESSIONS | {"minimum": "fminf({}, {})", "maximum": "fmaxf({}, {})"}  # these need math.h alone
SUPERVISOR_MEMORY = len(list(leaves(SupervisorMemory())))


def supervisor() -> list[str]:
    """It reads `state`, `target`, `stray` and `tilt`, updates `memory`, and returns the verdict.

    Firmware has its state at first hand, so it is never old and no hand-back is late.
    """
    tape = Tape()
    verdict, memory = supervise(
        tape.maths, Envelope(tape.input("stray"), tape.input("tilt")), _array(tape, "memory", SupervisorMemory()),
        _array(tape, "state", State()), _array(tape, "target", State().position), 0.0,
    )  # fmt: skip
    updates = {f"memory[{index}] =": value for index, value in enumerate(leaves(memory))}
    return _statements(tape, updates | {"return (int)": verdict})


def status(law: Geometric) -> list[str]:
    """It reads `self->memory`, and fills in `status`."""
    tape = Tape()
    memory = _array(tape, "self->memory", law.rest()._replace(layers=()))
    health = memory.adaptation.rotor_health or (1.0,) * len(memory.estimate.commands)
    fields = flags(tape.maths, memory)._asdict() | {f"rotor_health[{i}]": each for i, each in enumerate(health)}
    return _statements(tape, {f"status.{name} =": value for name, value in fields.items()})


def _array(tape: Tape, name: str, nest: Any) -> Any:
    return with_leaves(nest, [tape.input(f"{name}[{index}]") for index, _ in enumerate(leaves(nest))])


def _statements(tape: Tape, results: Mapping[str, Any]) -> list[str]:
    """`results` gives the value that ends each of the last statements, by how that statement begins."""
    names = {symbol: f"v{number}" for number, symbol in enumerate(tape.needed_for(tuple(results.values())))}

    def text(operand: Any) -> str:
        return names[operand] if isinstance(operand, Symbol) else literal(operand)

    def definition(symbol: Symbol) -> str:
        if symbol.operation == "input":
            return f"const float {names[symbol]} = {symbol.operands[0]};"
        value = STANDALONE[symbol.operation].format(*map(text, symbol.operands))
        return f"const {'int' if symbol.operation == 'less' else 'float'} {names[symbol]} = {value};"

    return [*map(definition, names), *(f"{start} {text(value)};" for start, value in results.items())]
