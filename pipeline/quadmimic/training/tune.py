"""Tuning every family side by side, and training one fixed network.

TensorFlow is imported late, so that a mistake is refused at once and workers start while this process does.
"""

import importlib
import math
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from quadmimic.base.checkpoints import checkpoints_for, code_digest
from quadmimic.base.errors import QuadmimicError
from quadmimic.base.executors import executor, worker_count
from quadmimic.base.files import HDF5, check_output, check_outputs, digest, locking_outputs, write_output
from quadmimic.base.progress import progress
from quadmimic.control.neural.model import Model, load_model
from quadmimic.dataset.store import Dataset, load_dataset
from quadmimic.training.leaderboard import DIVERGED, Leaderboard, destination, outputs_of, publish
from quadmimic.training.recipe import Recipe, load_recipe

AnyRecipe = Recipe | Mapping[str, Any] | str | Path | None
NOT_RUN_BY_TRIALS = ("cli", "export", "rl")


@locking_outputs()
def train(
    dataset: Dataset | str | Path,
    recipe: AnyRecipe = None,
    out: str | Path | None = None,
    *,
    family: str | None = None,
    seed: int | None = None,
) -> Model:
    """Train the recipe's `[network]`, and write it to `out` if that is given; if it fails validation, to `failed/`."""
    if out is not None:
        out = check_output(out, [dataset, recipe], HDF5)
    dataset, recipe = _loaded(dataset, recipe, network={"family": family}, training={"seed": seed})
    network, training = recipe.network, recipe.training
    from quadmimic.training.jobs import Job, TrainingData

    total = training.steps + training.dagger_rounds * (training.steps // 2)
    with tempfile.TemporaryDirectory() as scratch, progress(total=total, unit="update") as bar:
        data = TrainingData.prepare(dataset, recipe, [network.family], Path(scratch))[network.family]
        result = Job("train", data, network, training, training.steps, final=True).run(bar.update)
    if not result.arrays:
        raise QuadmimicError(f"The network {DIVERGED}")
    model = load_model(result.content)
    if out is not None:
        write_output(destination(out, model), model.content)
    return model


@locking_outputs()
def tune(
    dataset: Dataset | str | Path,
    recipe: AnyRecipe = None,
    out: str | Path = "architectures",
    scheduler: str | None = None,
    *,
    families: Sequence[str] | None = None,
    seed: int | None = None,
    workers: int | None = None,
) -> Leaderboard:
    """Search each family, write `<family>.h5`, `best.h5` and `leaderboard.csv`, and return the leaderboard.

    Finished trials are kept, so the same call after a kill carries on.
    """
    out, inputs = Path(out), [dataset, recipe]
    search = {"families": families, "workers": workers}
    dataset, recipe = _loaded(dataset, recipe, search=search, training={"seed": seed})
    families, study = list(dict.fromkeys(recipe.search.families)), _study(dataset, recipe)
    check_outputs(outputs_of(families, out), inputs)
    local_workers = 0 if scheduler else worker_count(recipe.search.workers)
    with (
        checkpoints_for(
            out / "best.h5", digest(study, code_digest(("keras", "keras-tuner"), NOT_RUN_BY_TRIALS)), keep=True
        ) as checkpoints,
        executor(local_workers, scheduler) as pool,
    ):
        for _ in range(local_workers):
            pool.submit(_import_training)
        from quadmimic.training import hyperband, schedule
        from quadmimic.training.jobs import TrainingData

        examples = Path(str(checkpoints.folder), "examples")
        try:
            data = TrainingData.prepare(dataset, recipe, families, examples, study)
            total = sum(hyperband.most_updates(data[family], recipe) for family in families)
            with progress(total=total, unit="update") as bar:
                plans = [hyperband.search(data[family], recipe) for family in families]
                entries = schedule.run(plans, pool, local_workers or math.inf, checkpoints, bar.update)
        finally:
            shutil.rmtree(examples, ignore_errors=True)
        return publish(entries, study, out)


def _loaded(dataset: Dataset | str | Path, recipe: AnyRecipe, **given: dict) -> tuple[Dataset, Recipe]:
    recipe = load_recipe(recipe).overridden(given)
    return dataset if isinstance(dataset, Dataset) else load_dataset(dataset), recipe


def _study(dataset: Dataset, recipe: Recipe) -> str:
    """A hash of the data and the recipe. Neither the families nor the workers change what any one trial gives."""
    any_family = replace(recipe.search, families=("lstm",), workers=0)
    sections = (recipe.features, recipe.network, recipe.training, any_family)
    return digest(dataset.hash, [section.as_table() for section in sections])


def _import_training() -> None:
    importlib.import_module("quadmimic.training.jobs")
