"""Flying an export's law in the twin: to record a self-test, and to see whether it suits a real drone."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from quadmimic.control import trial
from quadmimic.control.law import Accelerated, Law
from quadmimic.export.graph import Graph
from quadmimic.maths import Maths
from quadmimic.maths.tracing import map_leaves
from quadmimic.physics.plant import Plant
from quadmimic.physics.state import Reference, RotorSpeeds, State


def fly(graph: Graph, plant: Plant, targets: list[Reference], latency: float = 0.0) -> Iterator[trial.Step]:
    law = _AsExported(graph.law, plant.airframe.hover_rpm / graph.airframe.hover_rpm)
    return trial.fly(law, plant, graph.output, targets, 1 / graph.rate, latency)


class _AsExported:
    """A law whose inputs are rounded to single precision, and whose rotor speeds are scaled to the drone's hover."""

    def __init__(self, law: Law, speed_factor: float) -> None:
        self._runner, self._speed_factor = Accelerated(law), speed_factor

    def rest(self) -> None:
        return self._runner.rest()

    def step(self, xp: Maths, memory: Any, state: State, reference: Reference, dt: float) -> tuple:
        memory, state, reference = map_leaves(_in_single_precision, (memory, state, reference))
        command, memory = self._runner.step(xp, memory, state, reference, dt)
        if isinstance(command, RotorSpeeds):
            command = command.of([self._speed_factor * rpm for rpm in command.rpm])
        return command, memory


def _in_single_precision(value: Any) -> Any:
    return value.astype(np.float32).astype(value.dtype) if isinstance(value, np.ndarray) else float(np.float32(value))
