"""One stretch of training as a self-contained job, which any worker can run and which writes no file."""

import math
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quadmimic.architectures import keras_models
from quadmimic.architectures.padding import Weights
from quadmimic.architectures.shapes import Network
from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import digest
from quadmimic.control.neural.model import MAX_WEIGHTS, DirectDesign, Model, load_model
from quadmimic.dataset.store import Dataset
from quadmimic.dataset.windows import Examples, make_examples, prepare
from quadmimic.training import dagger
from quadmimic.training.fit import Trainer
from quadmimic.training.recipe import Recipe
from quadmimic.training.selection import flight_scores
from quadmimic.training.settings import Training


@dataclass(frozen=True)
class TrainingData:
    """What the networks of one family learn from."""

    design: DirectDesign
    folder: Path  # of the scaled examples; every worker must see it

    @classmethod
    def prepare(
        cls, dataset: Dataset, recipe: Recipe, families: list[str], folder: Path, study: str | None = None
    ) -> dict[str, TrainingData]:
        training, data = recipe.training, {}
        if dataset.provenance.get("teacher_hears_derivatives") and recipe.features.kind == "errors":
            recipe = recipe.overridden({"features": {"derivatives": True}})
        if training.dagger_rounds:
            dagger.dataset_settings(dataset.provenance)
        provenance = {
            "dataset_hash": dataset.hash,
            "dataset": dataset.provenance,
            "seed": training.seed,
            "recipe": {"training": training.as_table()},
            "study": study,  # shared by the winners of searches on the same data and recipe
        }
        shutil.rmtree(folder, ignore_errors=True)
        for features in dict.fromkeys(map(recipe.features_of, families)):
            home = folder.absolute() / digest(features.as_table())
            scales, train, validation = prepare(dataset, features)
            train.save(home / "train")
            validation.save(home / "validation")
            if held_out := [flight for flight in dataset.part("test") if len(flight) >= training.window]:
                make_examples(held_out, features, scales, dataset.rate).save(home / "test")
            streaming = training.labels == "every_step"
            for family in (family for family in families if recipe.features_of(family) == features):
                design = DirectDesign(
                    dataset.airframe, dataset.rate, features, scales, family, training.window, streaming, provenance
                )
                data[family] = cls(design, home)
        return data


class Result(NamedTuple):
    scores: dict[str, float]
    arrays: list[np.ndarray]  # the weights; for a final job, the bytes of its model file, if it is finite

    @property
    def content(self) -> bytes:
        return self.arrays[0].tobytes()


@dataclass(frozen=True)
class Job:
    name: str
    data: TrainingData
    network: Network
    training: Training
    updates: int
    weights: Weights | None = None  # to resume from
    final: bool = False  # ends with DAgger, validation flights and a model file
    template: Network | None = None  # a larger network to train inside, which other jobs share

    def __post_init__(self) -> None:
        size = self.network.multiply_adds(len(self.data.design.features.names), self.training.window)
        if size > MAX_WEIGHTS:
            raise QuadmimicError(f"That network has {size:,} weights, and the limit is {MAX_WEIGHTS:,}.")

    @property
    def key(self) -> str:
        return f"{self.name}-{digest(self.network.as_table(), self.updates)}"

    def run(self, progress: Callable[[int], object] = lambda updates: None) -> Result:
        began, design, folder = time.monotonic(), self.data.design, self.data.folder
        if not folder.exists():
            raise QuadmimicError(f"A worker cannot see {folder}. Put --out on a disk that all workers share.")
        rng = np.random.default_rng([self.training.seed, *self.name.encode()])
        seed = int(rng.integers(2**31))
        trainer = Trainer(self.network, len(design.features.names), self.training, seed, self.template)
        if self.weights:
            trainer.model.set_weights(self.weights)
        examples, validation = Examples.mapped(folder / "train"), Examples.mapped(folder / "validation")
        trainer.fit(examples, self.updates, self.network.learning_rate, rng, progress)
        scores = trainer.validate(validation, design.scales)

        for _ in range(self.training.dagger_rounds if self.final else 0):
            if math.isfinite(scores["loss"]):
                settings = dagger.dataset_settings(design.provenance["dataset"])
                student = self._model(trainer, {})
                examples = examples.joined(
                    dagger.student_examples(student, settings, self.training.dagger_flights, rng)
                )
                trainer.fit(examples, self.updates // 2, self.network.learning_rate / 2, rng, progress)
                scores = trainer.validate(validation, design.scales)

        if not self.final:
            arrays = trainer.model.get_weights()
        elif math.isfinite(scores["loss"]):
            scores |= flight_scores(self._model(trainer, {}))
            if (folder / "test").exists():  # reported, and never used to choose
                scores["test_rpm_error"] = trainer.validate(Examples.mapped(folder / "test"), design.scales)[
                    "rpm_error"
                ]
            arrays = [np.frombuffer(self._model(trainer, scores).content, np.uint8)]
        else:
            scores["flight_score"], arrays = math.inf, []
        return Result({**scores, "seconds": time.monotonic() - began}, arrays)

    def _model(self, trainer: Trainer, scores: dict[str, float]) -> Model:
        design = self.data.design
        provenance = {**design.provenance, "network": self.network.as_table(), "validation": scores}
        return load_model(replace(design, provenance=provenance).attach(keras_models.to_bytes(trainer.model)))
