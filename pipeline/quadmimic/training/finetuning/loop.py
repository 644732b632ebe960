"""The fine-tuning loop: SOAP on the rollout's gradients, keeping whatever flies best in validation."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from quadmimic.base.checkpoints import Checkpoints
from quadmimic.base.progress import progress
from quadmimic.control.geometric.schedule import SHORTEST_PERIOD
from quadmimic.control.law import calls_a_step
from quadmimic.maths.tensors import assign, compiled, values_of
from quadmimic.physics.state import STATE_SIZE
from quadmimic.training.finetuning.episodes import Episodes, Segment
from quadmimic.training.finetuning.objective import Term
from quadmimic.training.finetuning.rollout import Rollout
from quadmimic.training.finetuning.settings import Finetuning
from quadmimic.training.finetuning.students import Student
from quadmimic.training.soap import Soap

ROUNDS, SHORTEST_ROUND = 12, 50  # each ends in a validation and a checkpoint; and in updates
VALIDATION_SEGMENTS, VALIDATION_NOISE = 32, 0.04  # and the share by which a few tumbling drones move its total
TRAINING, VALIDATION = 1, 2  # streams of random numbers
CLOSING_SECONDS = 4.0  # of a time budget, for the last validation and the file
WARM_UP = 50  # updates
GRADIENT_CLIP = 0.15  # near the usual norm, so that a batch with a tumbling drone counts no more than another
PROBE_CLIP = 1.0
RATES_EVERY = 3  # updates, of a student that gives both levels of command
Scores = dict[str, float]


@dataclass(frozen=True)
class Improvement:
    content: bytes | None = field(repr=False)  # the new file; None where nothing beat the input
    history: list[Scores] = field(repr=False)  # the objective's terms in validation, from the input's on

    @property
    def before(self) -> Scores:
        return self.history[0]

    @property
    def after(self) -> Scores:
        return _chosen(self.history)


@dataclass
class _Stream:
    """Flights at one level of command, segment after segment."""

    rollout: Rollout
    episodes: Episodes
    end: Any = None  # of the last segment

    def scores(self) -> dict[str, Any]:
        result = self.rollout.fly(self.end, self._next(difficulty=1.0))
        self.end = result.end
        return result.terms

    def gradients(self, difficulty: float) -> list:
        result, gradients = self.rollout.learn(self.end, self._next(difficulty))
        self.end = result.end
        return gradients

    def _next(self, difficulty: float) -> Segment:
        return self.episodes.next(None if self.end is None else self.end[:STATE_SIZE], difficulty)


@dataclass
class Trainer:
    student: Student
    settings: Finetuning
    own_terms: dict[str, Term] = field(default_factory=dict)

    def __post_init__(self) -> None:
        student, episodes = self.student, self._episodes(())
        self._rollouts = {
            output: Rollout(student, self.settings, output, episodes, self.own_terms) for output in student.outputs
        }

    def streams(self, *seed: int) -> list[_Stream]:
        """In the order in which they take turns."""
        streams = [_Stream(each, self._episodes((*seed, index))) for index, each in enumerate(self._rollouts.values())]
        return streams if len(streams) == 1 else [streams[0]] * (RATES_EVERY - 1) + [streams[1]]

    def validate(self, updates: int) -> Scores:
        streams, means = self.streams(VALIDATION), defaultdict[str, float](float)
        for index in range(VALIDATION_SEGMENTS):
            for name, value in streams[index % len(streams)].scores().items():
                means[name] += float(value) / VALIDATION_SEGMENTS
        total = sum(means.values())
        return {"updates": updates, "total": total if math.isfinite(total) else math.inf, **means}

    def _episodes(self, seed: tuple[int, ...]) -> Episodes:
        settings, student = self.settings, self.student
        # A law with a rate of its own is called unevenly. Only the geometric law takes any rate.
        unused = {"uneven_calls": 0.0} if student.any_rate else {"other_rates": 0.0}
        settings = replace(settings, tasks=settings.tasks.overridden(unused))
        rate = student.rate / (calls_a_step(SHORTEST_PERIOD, 1 / student.rate) if student.any_rate else 1)
        return Episodes(settings, student.airframe, rate, (settings.seed, *seed))


def improve(
    trainer: Trainer,
    checkpoints: Checkpoints | None = None,
    rival: Student | None = None,
    keep: Callable[[bytes], object] = lambda content: None,
    began: float | None = None,
) -> Improvement:
    """`rival` is the input, where the student does not start as it. `keep` gets the best file so far."""
    student, settings, checkpoints = trainer.student, trainer.settings, checkpoints or Checkpoints()
    deadline = (began or time.monotonic()) + (60 * settings.minutes or math.inf) - CLOSING_SECONDS
    optimizer = Soap(student.variables, GRADIENT_CLIP if student.differentiable else PROBE_CLIP)
    saved = [*student.variables, *optimizer.variables]

    @compiled
    def descend(gradients: list, learning_rate: Any) -> None:
        optimizer.apply(student.masked(gradients), learning_rate)
        student.constrain()

    content: bytes | None = None
    if stored := checkpoints.load("progress"):
        (history, done), (best, *arrays) = stored
        assign(saved, arrays)
        if content := best.tobytes() or None:
            keep(content)
    else:
        history, done = [(replace(trainer, student=rival) if rival else trainer).validate(0)], 0.0
        student.precondition()

    rounds = min(ROUNDS, math.ceil(student.updates / SHORTEST_ROUND))
    update = history[-1]["updates"]
    for stream in trainer.streams(VALIDATION):
        stream.gradients(difficulty=1.0)  # compiles, so that the clock and the bar time only learning
    share_done = partial(_share_done, done, time.monotonic(), deadline, student.updates)
    total, unit = (
        (max(1, round(deadline - time.monotonic())), "second") if settings.minutes else (student.updates, "update")
    )
    with progress(total=total, initial=round(done * total), unit=unit) as bar:
        while done < 1:
            streams, until = trainer.streams(TRAINING, update), (math.floor(done * rounds + 1e-6) + 1) / rounds
            while done < until - 1e-9:
                difficulty = min(1.0, 0.1 + done / settings.ramp) if settings.ramp else 1.0
                gradients = streams[update % len(streams)].gradients(difficulty)
                warmth = min(1.0, (update + 1) / min(WARM_UP, student.updates / 10))
                descend(gradients, np.float32(student.learning_rate * warmth * (1 - done)))
                if student.differentiable:  # probes have no covariance worth following
                    optimizer.refresh()
                update += 1
                done = share_done(update)
                bar.update(round(done * total) - bar.n)
            history.append(trainer.validate(update))
            if _chosen(history) is history[-1]:
                keep(content := student.file({"recipe": settings.as_table(), "history": history}))
            checkpoints.save("progress", (history, done), [np.frombuffer(content or b"", np.uint8), *values_of(saved)])
            bar.set_postfix(validation=f"{history[-1]['total']:.3g}", refresh=False)
    return Improvement(content, history)


def _chosen(history: list[Scores]) -> Scores:
    """The latest that beats the input and that validation cannot tell from the best, as later ones are more settled."""
    bar = min((1 + VALIDATION_NOISE) * min(entry["total"] for entry in history), history[0]["total"])
    return next((entry for entry in reversed(history) if entry["total"] < bar), history[0])


def _share_done(at_start: float, start: float, deadline: float, updates: int, update: int) -> float:
    """Of the updates or of the time, whichever runs out first."""
    by_time = at_start + (1 - at_start) * (time.monotonic() - start) / max(deadline - start, 1e-9)
    return min(1.0, max(update / updates, by_time))
