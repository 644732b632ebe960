"""Tuning every family side by side, and training one fixed network."""

import shutil
import tempfile
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import replace
from pathlib import Path

import pandas as pd
from tqdm.auto import tqdm

from quadmimic.base.checkpoints import Shelf, shelf_for
from quadmimic.base.errors import QuadmimicError
from quadmimic.base.executors import executor
from quadmimic.base.files import check_writable, digest, write_atomically
from quadmimic.control.model import Model, load_model
from quadmimic.dataset.store import Dataset
from quadmimic.training.hyperband import Entry, most_updates, search
from quadmimic.training.jobs import Job, Lessons, Result
from quadmimic.training.recipe import Recipe

Plan = Generator[list[Job], list[Result], list[Entry]]
DIVERGED = "diverged in training. Lower the learning rate in the recipe."


def train(dataset: Dataset, recipe: Recipe, out: str | Path) -> Model:
    """Train the recipe's `[network]`, and write it to `out`."""
    check_writable(out)
    network, training = recipe.network, recipe.training
    total = training.steps + training.dagger_rounds * (training.steps // 2)
    with tempfile.TemporaryDirectory() as scratch, tqdm(total=total, unit="update", disable=None) as bar:
        lessons = Lessons.prepare(dataset, recipe, [network.family], Path(scratch))[network.family]
        result = Job("train", lessons, network, training, training.steps, final=True).run(bar.update)
    if not result.arrays:
        raise QuadmimicError(f"The network {DIVERGED}")
    write_atomically(out, result.content, keep_previous=True)
    return load_model(result.content)


def tune(dataset: Dataset, recipe: Recipe, out: str | Path, scheduler: str | None = None) -> pd.DataFrame:
    """Search each family, write `<family>.h5`, `best.h5` and `leaderboard.csv`, and return the leaderboard.

    Finished trials are kept, so the same call after a kill carries on.
    """
    out, families = Path(out), list(dict.fromkeys(recipe.search.families))
    check_writable(out / "best.h5")
    # Neither the families nor the workers change what any one trial gives.
    same_trials = replace(recipe.search, families=("lstm",), workers=0)
    sections = (recipe.features, recipe.network, recipe.training, same_trials)
    fingerprint = digest(dataset.hash, [section.as_table() for section in sections])
    with shelf_for(out / "best.h5", fingerprint, keep=True) as shelf:
        examples = Path(str(shelf.folder), "examples")
        try:
            lessons = Lessons.prepare(dataset, recipe, families, examples)
            total = sum(most_updates(lessons[family], recipe) for family in families)
            with (
                executor(recipe.search.workers, scheduler) as pool,
                tqdm(total=total, unit="update", disable=None) as bar,
            ):
                entries = _run([search(lessons[family], recipe) for family in families], pool, shelf, bar.update)
        finally:
            shutil.rmtree(examples, ignore_errors=True)
        return _publish(entries, out)


def _run(plans: list[Plan], pool: Executor, shelf: Shelf, progress: Callable[[int], object]) -> list[Entry]:
    """Keep the pool busy with every plan's present wave, shelving each result as it comes."""
    entries: list[Entry] = []
    running: dict[Future, Job] = {}
    waves = {plan: next(plan) for plan in plans}
    results: dict[str, Result] = {}
    while waves:
        for plan, wave in list(waves.items()):
            started = results.keys() | {job.key for job in running.values()}
            for job in (job for job in wave if job.key not in started):
                if kept := shelf.get(job.key):
                    results[job.key] = Result(*kept)
                    progress(job.updates)
                    continue
                running[pool.submit(job.run)] = job
                _gather(running, results, shelf, progress, timeout=0)
            if all(job.key in results for job in wave):
                try:
                    waves[plan] = plan.send([results[job.key] for job in wave])
                except StopIteration as finished:
                    entries += finished.value
                    del waves[plan]
                break
        else:
            _gather(running, results, shelf, progress, timeout=None)
    return entries


def _gather(
    running: dict[Future, Job], results: dict[str, Result], shelf: Shelf, progress: Callable, timeout: float | None
) -> None:
    for future in wait(running, timeout, FIRST_COMPLETED).done:
        job = running.pop(future)
        results[job.key] = future.result()
        shelf.put(job.key, *results[job.key])
        progress(job.updates)


def _publish(entries: list[Entry], out: Path) -> pd.DataFrame:
    def rank(entry: Entry) -> tuple:
        scores = entry.result.scores
        return not entry.job.final, scores.get("flight_score", 0.0), scores["loss"], entry.job.name

    entries = sorted(entries, key=rank)
    winners: dict[str, Entry] = {}
    for entry in (entry for entry in entries if entry.job.final and entry.result.arrays):
        winners.setdefault("best", entry)
        winners.setdefault(entry.job.network.family, entry)
    if not winners:
        raise QuadmimicError(f"Every network {DIVERGED}")
    for name, entry in winners.items():
        write_atomically(out / f"{name}.h5", entry.result.content, keep_previous=True)

    board = pd.DataFrame(
        {
            "family": job.network.family,
            "trial": job.name,
            "finalist": job.final,
            "layers": job.network.summary(job.training.window),
            "learning_rate": job.network.learning_rate,
            "multiply_adds": job.network.multiply_adds(len(job.lessons.design.features.names), job.training.window),
            "epochs": epochs,
            **result.scores,
        }
        for job, epochs, result in entries
    )
    write_atomically(out / "leaderboard.csv", board.to_csv(index=False))
    return board
