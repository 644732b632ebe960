"""Flying an export's law in the twin: to record a self-test, and to see whether it suits a real drone."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from quadmimic.export.graph import Graph
from quadmimic.maths import Maths
from quadmimic.maths.compiled import Compiled
from quadmimic.maths.tracing import map_leaves
from quadmimic.physics import twin
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.plant import Plant
from quadmimic.physics.state import Command, Reference, RotorSpeeds, State


class Step(NamedTuple):
    state: State
    target: Reference
    memory: Any  # before the step
    command: Command


def fly(graph: Graph, plant: Plant, targets: list[Reference], latency: float = 0.0) -> Iterator[Step]:
    """From rest at the origin, with no floor. Each command acts `latency` seconds late.

    Rotor speeds are scaled from the law's hover to the plant's. The law's inputs are rounded as an export's are.
    """
    rate_loop = (plant.rate_loop or RateLoop.for_airframe(plant.airframe)) if graph.output == "rates" else None
    plant, late = replace(plant, floor=False, rate_loop=rate_loop), latency * graph.rate
    stretch = plant.airframe.hover_rpm / graph.airframe.hover_rpm

    def advance(xp: Maths, drone: twin.Drone, last: Command, command: Command, dt: float) -> twin.Drone:
        for held, periods in ((last, late), (command, 1 - late)):
            if isinstance(held, RotorSpeeds):
                held = held.of([stretch * rpm for rpm in held.rpm])
            drone = twin.step(xp, plant, drone, held, graph.rate, periods=periods) if periods else drone
        return drone

    law, world, dt = Compiled(graph.law.step), Compiled(advance), 1 / graph.rate
    drone, memory, last = twin.launch(plant, State()), graph.law.rest(), None
    for target in targets:
        state, target, before = map_leaves(_in_single_precision, (drone.state, target, memory))
        command, memory = law.at(None, (before, state, target), dt)(before, state, target)
        yield Step(state, target, before, command)
        nests, last = (drone, last or command, command), command
        drone = world.at(None, nests, dt)(*nests)


def _in_single_precision(value: Any) -> Any:
    return value if isinstance(value, np.ndarray) else float(np.float32(value))
