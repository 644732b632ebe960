"""How a model was made, from its file: what a fair comparison between models needs to know."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from quadmimic.control.neural.model import Design


class Origin(NamedTuple):
    family: str
    dataset: str | None  # its hash
    teacher: str | None  # None for imported logs
    seeds: tuple[Any, ...]  # of training, then of fine-tuning
    fine_tuned: bool

    @classmethod
    def of(cls, design: Design) -> Origin:
        made = design.provenance
        seeds = (made.get("seed"), made.get("finetuning", {}).get("recipe", {}).get("seed"))
        return cls(
            design.family, made.get("dataset_hash"), _dataset_recipe(design).get("teacher"),
            tuple(seed for seed in seeds if seed is not None), "finetuning" in made,
        )  # fmt: skip


def mixed_datasets(designs: Mapping[str, Design]) -> list[str]:
    """A notice if the models did not all learn from one dataset, as when an old one is left in the folder."""
    by_dataset = defaultdict(list)
    for name, design in designs.items():
        if dataset := Origin.of(design).dataset:
            by_dataset[dataset].append(name)
    if len(by_dataset) < 2:
        return []
    listed = "; ".join(f"{', '.join(names)} from {dataset[:8]}" for dataset, names in by_dataset.items())
    return [f"These models learned from different datasets, so more than their networks differs: {listed}."]


def seed_groups(designs: Mapping[str, Design], taken: Collection[str]) -> dict[str, list[str]]:
    """Models made in one way from different seeds, by a name that is not among those `taken`."""
    alike: dict[str, dict[tuple, str]] = defaultdict(dict)
    for name, design in designs.items():
        alike[_method(design)].setdefault(Origin.of(design).seeds, name)
    groups: dict[str, list[str]] = {}
    for members in (list(its.values()) for its in alike.values() if len(its) > 1):
        stems = {name.rstrip("0123456789_-. ") for name in members}
        stem = (len(stems) == 1 and stems.pop()) or designs[members[0]].family
        name = f"{stem} ({len(members)} seeds)"
        groups[name if name not in groups and name not in taken else f"mean of {', '.join(members)}"] = members
    return groups


def _dataset_recipe(design: Design) -> dict[str, Any]:
    return design.provenance.get("dataset", {}).get("recipe", {})


def _method(design: Design) -> str:
    made = design.provenance
    data = _dataset_recipe(design) or made.get("dataset_hash")
    steps = [data, made.get("recipe"), made.get("network"), made.get("finetuning", {}).get("recipe")]
    return json.dumps([design.family, design.rate, design.input_names, *map(_unseeded, steps)], sort_keys=True)


def _unseeded(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    return {key: _unseeded(each) for key, each in value.items() if key not in ("seed", "workers")}
