"""The fine-tuning loop: Adam on the rollout's gradients, keeping whatever flies best in validation."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from quadmimic.base.checkpoints import Shelf
from quadmimic.maths.tensors import compiled, keras, tf
from quadmimic.training.finetuning.episodes import Episodes
from quadmimic.training.finetuning.rollout import at_rest, compile_rollout, probe
from quadmimic.training.finetuning.settings import Finetuning
from quadmimic.training.finetuning.students import Student
from quadmimic.training.fit import cosine_schedule

ROUNDS = 20  # each ends in a validation and a checkpoint
VALIDATION_SEGMENTS = 20
TRAINING, VALIDATION = 1, 2  # streams of random numbers


@dataclass(frozen=True)
class Improvement:
    content: bytes | None  # the new file; None where nothing beat the input
    history: list[dict[str, float]]  # the objective's terms in validation, from the input's on

    @property
    def before(self) -> dict[str, float]:
        return self.history[0]

    @property
    def after(self) -> dict[str, float]:
        return min(self.history, key=lambda entry: entry["total"])


def improve(student: Student, settings: Finetuning, shelf: Shelf | None = None) -> Improvement:
    shelf = shelf or Shelf()
    rollout = compile_rollout(student, settings)
    optimizer = keras.optimizers.Adam(beta_2=0.99, global_clipnorm=1.0)
    optimizer.build(student.variables)
    saved = [*student.variables, *optimizer.variables]

    @compiled
    def descend(gradients: list, learning_rate: Any) -> None:
        optimizer.learning_rate.assign(learning_rate)
        optimizer.apply([tf.where(tf.math.is_finite(each), each, 0.0) for each in gradients])

    def fly(stream: tuple[int, ...], updates: range, learn: bool) -> dict[str, float]:
        episodes = Episodes(settings, student.airframe, student.rate, (settings.seed, *stream))
        carried, states, log = None, None, []
        for update in updates:
            difficulty = min(1.0, 0.1 + update / (settings.ramp * student.updates + 1)) if learn else 1.0
            segment = episodes.next(states, difficulty)
            flying = partial(probe, student, rollout) if learn and not student.differentiable else rollout
            carried, final, terms, gradients = flying(carried or at_rest(student, segment), segment)
            states = final.numpy()
            if learn:
                descend(gradients, np.float32(cosine_schedule(student.learning_rate, update, student.updates)))
                bar.update()
            log.append(terms)
        means = {name: float(np.mean([terms[name] for terms in log[-VALIDATION_SEGMENTS:]])) for name in log[0]}
        total = sum(means.values())
        return {"total": total if math.isfinite(total) else math.inf, **means}

    def validate(done: int) -> dict[str, float]:
        return {"updates": done, **fly((VALIDATION,), range(VALIDATION_SEGMENTS), learn=False)}

    if progress := shelf.get("progress"):
        history, arrays = progress
        _assign(saved, arrays[: len(saved)])
        best = arrays[len(saved) :]
    else:
        history, best = [validate(0)], _values(student.variables)
        student.limber_up()

    length = math.ceil(student.updates / min(ROUNDS, math.ceil(student.updates / 50)))
    with tqdm(total=student.updates, initial=history[-1]["updates"], unit="update", disable=None) as bar:
        for first in range(history[-1]["updates"], student.updates, length):
            updates = range(first, min(first + length, student.updates))
            fly((TRAINING, first), updates, learn=True)
            history.append(validate(updates.stop))
            if history[-1]["total"] < min(entry["total"] for entry in history[:-1]):
                best = _values(student.variables)
            shelf.put("progress", history, [*_values(saved), *best])
            bar.set_postfix({name: f"{value:.3g}" for name, value in history[-1].items() if name != "updates"})

    _assign(student.variables, best)
    improved = min(entry["total"] for entry in history) < history[0]["total"]
    record = {"recipe": settings.as_table(), "history": history}
    return Improvement(student.file(record) if improved else None, history)


def _values(variables: list) -> list[np.ndarray]:
    return [variable.numpy() for variable in variables]


def _assign(variables: list, values: list[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
