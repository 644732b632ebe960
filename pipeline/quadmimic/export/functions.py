"""The hand-back supervisor as the body of a C function."""

from typing import Any

from quadmimic.control.supervisor import Envelope, SupervisorMemory, supervise
from quadmimic.export.program import EXPRESSIONS, literal
from quadmimic.maths.tracing import Symbol, Tape, leaves, with_leaves
from quadmimic.physics.state import State

STANDALONE = EXPRESSIONS | {"minimum": "fminf({}, {})", "maximum": "fmaxf({}, {})"}  # these need math.h alone
MEMORY_SIZE = len(list(leaves(SupervisorMemory())))


def statements() -> list[str]:
    """They read `state`, `target`, `stray` and `tilt`, update `memory`, and return the verdict.

    Firmware has its state at first hand, so it is never old and no hand-back is late.
    """
    tape = Tape()

    def array(name: str, nest: Any) -> Any:
        return with_leaves(nest, [tape.input(f"{name}[{index}]") for index, _ in enumerate(leaves(nest))])

    verdict, memory = supervise(
        tape.maths, Envelope(tape.input("stray"), tape.input("tilt")), array("memory", SupervisorMemory()),
        array("state", State()), array("target", State().position), 0.0,
    )  # fmt: skip
    names = {symbol: f"v{number}" for number, symbol in enumerate(tape.needed_for((verdict, memory)))}

    def text(operand: Any) -> str:
        return names[operand] if isinstance(operand, Symbol) else literal(operand)

    def definition(symbol: Symbol) -> str:
        if symbol.operation == "input":
            return f"const float {names[symbol]} = {symbol.operands[0]};"
        value = STANDALONE[symbol.operation].format(*map(text, symbol.operands))
        return f"const {'int' if symbol.operation == 'less' else 'float'} {names[symbol]} = {value};"

    updates = [f"memory[{index}] = {text(value)};" for index, value in enumerate(leaves(memory))]
    return [*map(definition, names), *updates, f"return (int){text(verdict)};"]
