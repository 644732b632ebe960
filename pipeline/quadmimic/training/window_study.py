"""How many steps a window needs: the paper's section 3.4."""

import tempfile
import timeit
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.tsa import stattools

from quadmimic.architectures import keras_models
from quadmimic.base.executors import executor
from quadmimic.base.progress import progress
from quadmimic.control.neural import network
from quadmimic.dataset.store import Dataset
from quadmimic.evaluation import charts, tables
from quadmimic.evaluation.report import Section, write_report
from quadmimic.evaluation.results import COLUMNS
from quadmimic.evaluation.scenario import Curves
from quadmimic.maths.rows import ONE_ROW
from quadmimic.training.jobs import Job, TrainingData
from quadmimic.training.recipe import Recipe

LENGTHS = (1, 2, 4, 8, 16, 32, 64, 128)
LAGS = 100
SIGNALS = {"x": 6, "y": 7, "z": 8, "yaw": 2}  # columns of the states
SHARE_OF_TRAINING = 0.2  # of the recipe's updates, for each length
NEARLY = 1.1  # times the lowest MSE


@dataclass(frozen=True)
class Study:
    table: tables.Table
    best_score: int  # the length with the highest P
    recommended: int  # for a streaming model, whose call time does not depend on the window
    advice: str


def study_windows(dataset: Dataset, recipe: Recipe, lengths: Sequence[int] | None, out: Path) -> Study:
    """Train the recipe's network at each length, on equally many labels, and write a report into `out`."""
    longest = min(max(map(len, dataset.part(split)), default=0) for split in ("train", "validation"))
    lengths = sorted(set(lengths or [length for length in LENGTHS if 2 * length <= longest] or [1]))
    scores = dict(zip(map(str, lengths), _sweep(dataset, recipe, lengths), strict=True))

    best = max(lengths, key=lambda length: scores[str(length)]["P"])
    lowest = min(each["MSE"] for each in scores.values())
    enough = next(length for length in lengths if scores[str(length)]["MSE"] <= NEARLY * lowest)
    recommended = enough if recipe.training.labels == "every_step" else best
    advice = (
        f"Recommended: window = {recommended}. P is highest at {best}, which suits a model that runs afresh on each "
        f"window. {enough} is the shortest within 10% of the lowest MSE, which suits a streaming one."
    )
    rows = [[tables.Cell(length), *(tables.cell(each, name) for name in each)] for length, each in scores.items()]
    table = tables.Table(["window", "MSE", "inference (µs)", "P (1/s)"], rows)
    curves = {
        name: (np.log2(lengths), np.array([each[name] for each in scores.values()]))
        for name in ("MSE", "inference_us", "P")
    }
    sections = [
        Section(
            "Sweep",
            f"P = 1 / (MSE × inference time). {advice}",
            [table],
            charts.chart({"sweep": curves}, ("log₂ of the window", "")),
        ),
        Section(
            "Correlation",
            "The mean over the training flights.",
            [],
            charts.chart({"mean": correlations(dataset)}, ("lag (steps)", "")),
        ),
    ]
    values = [
        (recipe.network.family, "window", length, name, value)
        for length, each in scores.items()
        for name, value in each.items()
    ]
    write_report(out, "Window study", sections, pd.DataFrame(values, columns=list(COLUMNS)))
    return Study(table, best, recommended, advice)


def correlations(dataset: Dataset) -> Curves:
    flights = dataset.part("train")
    lags = min(LAGS, min(map(len, flights)) // 2 - 1)
    curves = {}
    for kind, estimate in (("autocorrelation", stattools.acf), ("partial autocorrelation", _partial)):
        for name, column in SIGNALS.items():
            moving = [series for flight in flights if (series := flight.states[:, column].astype(float)).std() > 1e-6]
            if moving:
                curves[f"{name}: {kind}"] = (
                    np.arange(lags + 1),
                    np.mean([estimate(each, nlags=lags) for each in moving], axis=0),
                )
    return curves


def _partial(series: np.ndarray, nlags: int) -> np.ndarray:
    """From the biased autocovariance, which keeps a smooth flight's values within ±1."""
    return stattools.levinson_durbin(stattools.acovf(series, nlag=nlags), nlags, isacov=True)[2]


def _sweep(dataset: Dataset, recipe: Recipe, lengths: Sequence[int]) -> list[dict[str, float]]:
    training, family = recipe.training, recipe.network.family
    updates = max(1, round(SHARE_OF_TRAINING * training.steps))
    labels = training.batch * training.window
    variants = [
        replace(
            training,
            window=length,
            batch=max(1, labels // length) if training.labels == "every_step" else training.batch,
        )
        for length in lengths
    ]
    with tempfile.TemporaryDirectory() as scratch, executor(recipe.search.workers) as pool:
        data = TrainingData.prepare(dataset, recipe, [family], Path(scratch))[family]
        futures = [pool.submit(Job("window", data, recipe.network, each, updates).run) for each in variants]
        results = [future.result() for future in progress(futures, unit="window")]

    scores, inputs = [], len(data.design.features.names)
    for length, result in zip(lengths, results, strict=True):  # timed once the workers are quiet
        seconds = _inference_time(
            keras_models.array_layers(keras_models.build(recipe.network, inputs, length, 0)), inputs, length
        )
        scores.append(
            {"MSE": result.scores["mse"], "inference_us": 1e6 * seconds, "P": 1 / (result.scores["mse"] * seconds)}
        )
    return scores


def _inference_time(layers: tuple, inputs: int, length: int) -> float:
    """Of one whole window, as the paper runs its networks."""

    def run() -> None:
        states, row = network.rest_state(layers), np.ones(inputs, np.float32)
        for _ in range(length):
            _, states = network.run(ONE_ROW, layers, row, states)

    return min(timeit.repeat(run, number=1, repeat=50))
