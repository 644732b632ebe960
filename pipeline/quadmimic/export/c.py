"""The graph as C99, with a self-test of recorded steps."""

import textwrap
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from quadmimic.control.geometric.law import Geometric
from quadmimic.control.law import unpacked
from quadmimic.export import functions, trial
from quadmimic.export.graph import Graph, pack
from quadmimic.export.origin import FLOAT_RANGE, GRID
from quadmimic.export.program import Program, literal
from quadmimic.physics.plant import Plant
from quadmimic.physics.state import Reference

FILES = ("quadmimic.h", "quadmimic.c", "selftest.c")
SELF_TEST_STEPS = 100
TOLERANCES = {"rpm": 1.0, "throttle": 1e-4, "rates": 1e-3}  # of a command, in its own units
SWAY, SWAY_RATES = 0.2, np.array([2.0, 1.5, 1.0, 2.5])  # m or rad, and rad/s, of the self-test's x, y, z and yaw


def files(program: Program, model_hash: str) -> dict[str, str]:
    graph = program.graph
    facts = {"recording": record(graph, SELF_TEST_STEPS), "tolerance": TOLERANCES[graph.unit]}
    facts |= {"float_range": FLOAT_RANGE, "grid": GRID}
    facts["status"] = functions.status(graph.law) if isinstance(graph.law, Geometric) else None
    return {name: render(name, program=program, graph=graph, hash=model_hash, **facts) for name in FILES}


def record(graph: Graph, steps: int) -> np.ndarray:
    """A row a step of a flight in the twin: the state, the full target, the memory before it, and the command."""
    targets = []
    for step in range(steps):
        phase = 0.5 + SWAY_RATES * step / graph.rate
        pose, speed, *higher = ((SWAY * SWAY_RATES**n * np.sin(phase + n * np.pi / 2)).tolist() for n in range(4))
        given = [*higher[0][:3], *higher[1][:3]] if step >= steps // 2 else []  # so that both ways are tried
        targets.append(Reference.of([*pose, *speed[:3], 0.0, 0.0, speed[3], *given]))
    flight = trial.fly(graph, Plant(graph.airframe), targets)
    rows = [
        (*state.flat(), *target.flat(), *pack(unpacked(graph.law, memory, None)), *graph.commands(command))
        for state, target, memory, command in flight
    ]
    return np.array(rows, np.float32)


def render(template: str, **values: Any) -> str:
    """Templates are given numbers and our own code alone, never a user's text."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(literal=literal, literals=_literals)
    return environment.get_template(template).render(values)


def _literals(values: np.ndarray) -> str:
    return textwrap.fill(", ".join(map(literal, np.ravel(values))), 110, initial_indent="  ", subsequent_indent="  ")
