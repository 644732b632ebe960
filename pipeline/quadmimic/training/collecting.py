"""`collect`: from a recipe to a dataset."""

from pathlib import Path
from typing import Any

from quadmimic.base.files import HDF5, check_output, locking_outputs
from quadmimic.dataset import collect as flying
from quadmimic.dataset.settings import DatasetSettings
from quadmimic.dataset.store import Dataset
from quadmimic.physics.airframe import load_airframe
from quadmimic.training.recipe import Recipe, load_recipe


@locking_outputs()
def collect(
    recipe: Any = None,
    out: str | Path | None = None,
    *,
    teacher: Any = None,
    airframe: Any = None,
    scheduler: str | None = None,
    **options: Any,
) -> Dataset:
    """Fly a teacher, and write the dataset to `out` if that is given. `options` are those of `[dataset]`."""
    whole = Recipe(dataset=recipe) if isinstance(recipe, DatasetSettings) else load_recipe(recipe)
    settings = whole.dataset.overridden(options)
    flown = load_airframe(settings.airframe if airframe is None else airframe)
    if airframe is not None:
        settings = settings.overridden({"airframe": str(airframe) if isinstance(airframe, str | Path) else flown.name})
    if out is not None:
        check_output(out, (recipe, settings.airframe, teacher or settings.teacher), HDF5)
    dataset = flying.collect(settings, whole.features.limits, teacher, scheduler, flown)
    if out is not None:
        dataset.save(out)
    return dataset
