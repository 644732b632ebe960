"""One family's search: keras-tuner's Hyperband oracle, driven by ask and tell.

The oracle keeps nothing of its own between runs. It is seeded and told its results in a fixed order, so
a resumed search asks for the same trials again, and finds them finished.
"""

import math
import tempfile
from collections.abc import Generator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from quadmimic.architectures.shapes import Network
from quadmimic.training.jobs import Job, Result, TrainingData
from quadmimic.training.recipe import Recipe

import keras_tuner  # isort: skip  (after our set-up of TensorFlow)


class Entry(NamedTuple):
    """A line of the leaderboard."""

    job: Job
    epochs: int
    result: Result


def search(data: TrainingData, recipe: Recipe) -> Generator[list[Job], list[Result], list[Entry]]:
    """Yields each wave of jobs that can run side by side, and is sent their results."""
    family, settings = data.design.family, recipe.search
    trials: dict[str, list[Entry]] = {}  # one entry an execution
    with tempfile.TemporaryDirectory() as scratch:
        oracle = _oracle(data, recipe, scratch)
        while wave := _ask(oracle):
            jobs = {trial.trial_id: _jobs(trial, trials, data, recipe) for trial in wave}
            results = iter((yield [job for its in jobs.values() for job in its]))
            for trial in wave:
                values = trial.hyperparameters.values
                entries = [Entry(job, values["tuner/epochs"], next(results)) for job in jobs[trial.trial_id]]
                trials[trial.trial_id] = entries
                oracle.update_trial(trial.trial_id, {"loss": float(np.mean(list(map(_loss, entries))))})
                trial.status = "COMPLETED"
                oracle.end_trial(trial)

    tried = [entry for entries in trials.values() for entry in entries]
    finalists = _finalists(tried, settings.finalists)
    finals = [
        replace(
            entry.job,
            name=f"{family}-final{rank}",
            updates=recipe.training.steps,
            weights=entry.result.arrays,
            final=True,
        )
        for rank, entry in enumerate(finalists)
    ]
    flown = yield finals
    return tried + [
        Entry(job, entry.epochs, result) for job, entry, result in zip(finals, finalists, flown, strict=True)
    ]


def most_updates(data: TrainingData, recipe: Recipe) -> int:
    """How many updates `search` will ask for, found by running it with made-up results."""
    plan, total, results = search(data, recipe), 0, None
    try:
        while True:
            jobs = plan.send(results)  # type: ignore[arg-type]
            total, results = (total + sum(job.updates for job in jobs), [Result({"loss": 1.0}, []) for _ in jobs])
    except StopIteration:
        return total


def _finalists(tried: list[Entry], count: int) -> list[Entry]:
    """The lowest losses, with the activations taking turns: a loss hides how a ReLU's kinks fly close to a hover."""
    best_of_each: dict[Network, Entry] = {}
    for entry in sorted(tried, key=_loss):
        if math.isfinite(_loss(entry)):
            best_of_each.setdefault(entry.job.network, entry)
    chosen: list[Entry] = []

    def repeats(network: Network) -> list[int]:
        names = "dense_activation", "convolution_activation"
        return [sum(getattr(entry.job.network, name) == getattr(network, name) for entry in chosen) for name in names]

    while best_of_each and len(chosen) < count:
        chosen.append(best_of_each.pop(min(best_of_each, key=repeats)))
    return chosen


def _loss(entry: Entry) -> float:
    return entry.result.scores["loss"]


def _network(hp: Any, data: TrainingData, recipe: Recipe) -> Network:
    design = data.design
    base = replace(recipe.network, family=design.family)
    return recipe.search.space.draw(hp, base, len(design.features.names), design.window)


def _oracle(data: TrainingData, recipe: Recipe, folder: str) -> Any:
    space = keras_tuner.HyperParameters()
    _network(space, data, recipe)
    oracle = keras_tuner.oracles.HyperbandOracle(
        keras_tuner.Objective("loss", "min"),
        max_epochs=recipe.search.max_epochs,
        factor=recipe.search.factor,
        seed=1 + 1000 * recipe.training.seed,  # it takes 0 for no seed, and counts up from what it is given
        hyperparameters=space,
    )
    oracle._set_project_dir(folder, "oracle")
    oracle.verbose = 0
    return oracle


def _ask(oracle: Any) -> list:
    """Every trial that can start before another has finished."""
    wave: list = []
    while (trial := oracle.create_trial(f"worker{len(wave)}")).status == "RUNNING":
        wave.append(trial)
    return wave


def _jobs(trial: Any, earlier: dict[str, list[Entry]], data: TrainingData, recipe: Recipe) -> list[Job]:
    values = trial.hyperparameters.values
    updates = (values["tuner/epochs"] - values["tuner/initial_epoch"]) * recipe.search.steps_per_epoch
    promoted = earlier.get(values.get("tuner/trial_id"))
    network = _network(trial.hyperparameters, data, recipe)
    template = recipe.search.space.template(network, len(data.design.features.names), recipe.training.window)
    return [
        Job(
            f"{data.design.family}-{trial.trial_id}-{execution}",
            data,
            network,
            recipe.training,
            updates,
            promoted[execution].result.arrays if promoted else None,
            template=template,
        )
        for execution in range(recipe.search.executions)
    ]
