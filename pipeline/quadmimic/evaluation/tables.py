"""Scores as tables of text, for the terminal and the report alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from quadmimic.control.nn_control import NNControl
from quadmimic.evaluation.scenario import Scenario, Scores
from quadmimic.evaluation.suite import Results
from quadmimic.simulation.flight import AXES

HIGHER_IS_BETTER = frozenset({
    "largest_safe_step", "held", "recovered", "motor_lag", "delay", "mass_factor", "success",
    "survival_single", "survival_double", "survival_triple", "survival_triple_balanced",
})  # fmt: skip
UNRANKED = frozenset({"held_low", "held_high", "recovered_low", "recovered_high", "peak_speed", "MSE"})
UNITS = {
    "Ts": "s", "Os": "%", "Q": "rpm", "RMSE": "m", "largest_drop": "m", "hover_error": "m", "median_error": "m",
    "final_height": "m", "motor_lag": "s", "delay": "s", "degradation": "%",
}  # fmt: skip


class Cell(NamedTuple):
    text: str
    value: float = math.nan
    style: str = ""  # "best" or "failed"


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1  # leading columns that hold names

    def __str__(self) -> str:
        lines = [list(self.header), *([cell.text for cell in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join(
                text.ljust(widths[i]) if i < self.labels else text.rjust(widths[i]) for i, text in enumerate(line)
            ).rstrip()
            for line in lines
        )


def cell(scores: Mapping[str, float], metric: str) -> Cell:
    if metric not in scores:
        for flag in ("crashed", "lost", "not_an_input"):
            if scores.get(flag):
                return Cell(flag.replace("_", " "), style="" if flag == "not_an_input" else "failed")
        return Cell("–")
    value = float(scores[metric])
    if not math.isfinite(value):
        return Cell("undefined") if math.isnan(value) else Cell("crashed", style="failed")
    text = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.2e}" if 0 < abs(value) < 1e-3 else f"{value:.3g}"
    if metric == "Ts" and scores.get("settled", 1) < 1:
        return Cell(f"{text} (unsettled)", value, "failed")
    return Cell(text, value)


def ranked(cells: Sequence[Cell], metric: str) -> list[Cell]:
    """The same cells with the best marked. Values that print alike tie."""
    scored = [each for each in cells if math.isfinite(each.value) and not each.style]
    if not scored or metric in UNRANKED or len(cells) == 1:
        return list(cells)
    best = (max if metric in HIGHER_IS_BETTER else min)(scored, key=lambda each: each.value)
    if metric in HIGHER_IS_BETTER and best.value == 0:
        return list(cells)
    return [each._replace(style="best") if each.text == best.text else each for each in cells]


def scores_table(scores: Mapping[str, Scores], cases: Sequence[str], metrics: Sequence[str]) -> Table:
    """A row for each case and controller; with one metric, a row for each case and a column a controller."""
    names = list(scores)

    def column(case: str, metric: str) -> list[Cell]:
        return ranked([cell(scores[name].get(case, {}), metric) for name in names], metric)

    if len(metrics) == 1:
        return Table([_heading(metrics[0]), *names], [[Cell(case), *column(case, metrics[0])] for case in cases])
    rows = [
        [Cell(case), Cell(name), *cells]
        for case in cases
        for name, *cells in zip(names, *(column(case, metric) for metric in metrics), strict=True)
    ]
    return Table(["case", "controller", *map(_heading, metrics)], rows, labels=2)


def scenario_table(results: Results, scenario: Scenario) -> Table:
    scores = {name: outcome.scores for name, outcome in results.outcomes[scenario.name].items()}
    return scores_table(scores, scenario.cases or list(next(iter(scores.values()))), scenario.metrics)


def comparison(results: Results) -> Table:
    """The paper's Table 12, with F1_strict beside it. MSE is of the scaled labels, in validation."""
    scores = {}
    for name, outcome in results.outcomes["step"].items():
        controller = results.rigs[name].controller
        made = controller.model.design.provenance if isinstance(controller, NNControl) else {}
        mse = {"MSE": made["validation"]["mse"]} if made.get("validation") and "finetuning" not in made else {}
        axes = {f"F1 {axis}": outcome.scores[axis]["F1"] for axis in AXES if "F1" in outcome.scores[axis]}
        scores[name] = {"mean": {**outcome.scores["mean"], **axes, **mse}}
    table = scores_table(scores, ["mean"], ["MSE", *(f"F1 {axis}" for axis in AXES), "F1", "Q", "Total", "F1_strict"])
    return Table(table.header[1:], [row[1:] for row in table.rows])


def headlines(results: Results) -> Table:
    """Every controller's value of each scenario's headline measure."""
    rows = []
    for scenario in results.scenarios:
        if scenario.headline:
            (case, metric), outcomes = scenario.headline, results.outcomes[scenario.name].values()
            cells = ranked([cell(outcome.scores.get(case, {}), metric) for outcome in outcomes], metric)
            rows.append([Cell(scenario.name), Cell(f"{_heading(metric)}, {case}"), *cells])
    return Table(["scenario", "measure", *results.rigs], rows, labels=2)


def verdict(results: Results) -> Table:
    """Who wins each headline measure, and who crashed."""
    rows = []
    for scenario, measure, *cells in headlines(results).rows:
        outcomes = results.outcomes[scenario.text]
        winners = {name: each.text for name, each in zip(outcomes, cells, strict=True) if each.style == "best"}
        crashed = [
            name
            for name, outcome in outcomes.items()
            if any(row.get("crashed") or row.get("share_crashed") for row in outcome.scores.values())
        ]
        remark = " (a PID wins)" if winners and winners.keys() <= results.baselines else ""
        won = Cell(", ".join(winners) + remark, style="best") if winners else Cell("nobody")
        failed = Cell(", ".join(crashed), style="failed") if crashed else Cell("–")
        rows.append([scenario, measure, won, Cell(next(iter(winners.values()), "–")), failed])
    return Table(["scenario", "measure", "winner", "score", "crashed in any case"], rows, labels=5)


def _heading(metric: str) -> str:
    return f"{metric} ({UNITS[metric]})" if metric in UNITS else metric
