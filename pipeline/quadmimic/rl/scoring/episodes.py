"""Flying a batch of a task's episodes in NumPy."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from quadmimic.evaluation.report import Section
from quadmimic.evaluation.scenario import Scores
from quadmimic.maths import ARRAYS
from quadmimic.maths.tracing import map_leaves
from quadmimic.rl.task import FINISHED, Task, Transition

Actor = Callable[[Any], np.ndarray]  # world -> [episodes, rotors]


class Findings(NamedTuple):
    scores: dict[str, Scores]  # by controller; the case "all" is the summary
    sections: list[Section]


def start(task: Task, rng: np.random.Generator, count: int) -> Any:
    worlds = task.reset(ARRAYS, list(rng.random((task.draws, count))), FINISHED)
    return map_leaves(lambda value: np.full(count, value, float), worlds)


def by_policy(task: Task, policy: Callable[[np.ndarray], np.ndarray]) -> Actor:
    return lambda world: policy(np.column_stack(task.observe(ARRAYS, world)))


def play(task: Task, actor: Actor, world: Any, steps: int, rng: np.random.Generator) -> Iterator[Transition]:
    """Each step's result. An episode that fails flies on, and its scores must say so."""
    for _ in range(steps):
        with np.errstate(all="ignore"):
            action = actor(world).astype(float)
            result = task.step(ARRAYS, world, tuple(action.T), list(rng.standard_normal((task.noises, len(action)))))
        world = result.world
        yield result
