"""A model's control step as a tape of operations, recorded from the code that NNControl runs."""

from dataclasses import dataclass
from typing import Any

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.model import Model
from quadmimic.control.policy import DirectPolicy
from quadmimic.maths.tracing import Symbol, Tape, leaves, map_leaves
from quadmimic.physics.rotations import normalise
from quadmimic.physics.state import Reference, State

STATE_SIZE = 13  # position, quaternion (xyzw), velocity and body rates
TARGET_SIZE = 10  # position, yaw, velocity and rates


@dataclass(frozen=True)
class Graph:
    inputs: dict[str, Symbol]  # state, target and memory, which is all zeros at the start of a flight
    outputs: dict[str, Symbol]  # rpm and next_memory
    symbols: list[Symbol]  # in the order to compute them, without the inputs


def trace(model: Model) -> Graph:
    if not model.design.streaming:
        raise QuadmimicError(
            f"A paper-recipe model cannot be exported: it runs afresh on {model.design.window} steps for every "
            'command, so it has no one step with a state. Train it with labels = "every_step".'
        )
    tape, policy = Tape(), DirectPolicy(model.design, model.layers)
    algebra, rest = tape.maths.rows, policy.rest()
    sizes = {"state": STATE_SIZE, "target": TARGET_SIZE, "memory": sum(getattr(x, "size", 1) for x in leaves(rest))}
    inputs = {name: tape.input(name, size=size) for name, size in sizes.items()}

    used = 0

    def take(template: Any) -> Symbol:
        nonlocal used
        start, used = used, used + getattr(template, "size", 1)
        return (
            inputs["memory"][..., start:used]
            if hasattr(template, "size")
            else tape.record("item", inputs["memory"], start)
        )

    state, goal = State.of(algebra.unstack(inputs["state"])), algebra.unstack(inputs["target"])
    state = state._replace(quaternion=normalise(tape.maths, state.quaternion))
    target = Reference.of(goal)
    command, memory = policy.step(tape.maths, map_leaves(take, rest), state, target, 1 / model.design.rate)

    numbers = algebra.stack(tuple(leaves(memory._replace(layers=()))))
    outputs = {"rpm": algebra.stack(command.flat()), "next_memory": algebra.join((numbers, *leaves(memory.layers)))}
    symbols = [symbol for symbol in tape.needed_for(tuple(outputs.values())) if symbol.operation != "input"]
    return Graph(inputs, outputs, symbols)
