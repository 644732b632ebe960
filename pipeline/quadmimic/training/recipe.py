"""A whole recipe. Each command reads the sections that it needs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from quadmimic.architectures.shapes import Network
from quadmimic.base.recipes import NAMED_RECIPES, Settings, option
from quadmimic.control.neural.features import Features
from quadmimic.dataset.settings import DatasetSettings
from quadmimic.training.finetuning.settings import Finetuning
from quadmimic.training.settings import Reinforcement, Search, Training


@dataclass(frozen=True)
class Recipe(Settings):
    dataset: DatasetSettings = option(DatasetSettings(), "")
    features: Features = option(Features(), "")
    network: Network = option(Network(), "")
    training: Training = option(Training(), "")
    search: Search = option(Search(), "")
    finetune: Finetuning = option(Finetuning(), "")
    rl: Reinforcement = option(Reinforcement(), "")

    def features_of(self, family: str) -> Features:
        return replace(self.features, last_command=True) if family == "ann_feedback" else self.features


def load_recipe(source: str | Path | Recipe | Mapping[str, Any] | None = None) -> Recipe:
    """A name, a TOML file, a table of overrides or a recipe. A file's airframe is looked for beside it first."""
    if isinstance(source, Recipe):
        return source
    if not isinstance(source, str | Path):
        return Recipe().overridden({} if source is None else source)
    recipe = Recipe.load(source, "recipe", NAMED_RECIPES)
    beside = Path(source).parent / recipe.dataset.airframe
    return recipe.overridden({"dataset": {"airframe": str(beside)}}) if beside.is_file() else recipe
