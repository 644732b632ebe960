"""Scoring a policy on episodes that training never drew, and its report."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from quadmimic.base.files import locking_outputs
from quadmimic.evaluation import charts, tables
from quadmimic.evaluation.report import Section, check_report, write_report
from quadmimic.evaluation.results import COLUMNS, score_rows
from quadmimic.rl.policy import TaskPolicy, load_policy
from quadmimic.rl.scoring import motor_failure, rate, takeoff
from quadmimic.rl.scoring.episodes import Findings
from quadmimic.rl.task import Task

SCORING_STREAM = (7, 7, 7)
SCORERS: dict[str, Callable[..., Findings]] = {
    "rate": rate.score,
    "takeoff": takeoff.score,
    "motor-failure": motor_failure.score,
}


@locking_outputs()
def evaluate_policy(
    task: Task, place: str | Path | None = None, seed: int = 0, out: str | Path | None = None
) -> tuple[pd.DataFrame, tables.Table]:
    """The rows of `results.csv` and a summary, for the shipped policy unless `place` gives another."""
    policy = load_policy(task, place)
    if out is not None:
        check_report(out, [place])
    scores, sections = SCORERS[task.name](task, {"ppo": policy}, (*SCORING_STREAM, abs(seed)))
    rows = [row for controller, its in scores.items() for row in score_rows(controller, task.name, its)]
    frame = pd.DataFrame(rows, columns=list(COLUMNS))
    if out is not None:
        write_report(
            Path(out), f"{task.name}: {task.airframe.name} at {task.rate} Hz", [*sections, _learning(policy)], frame
        )
    return frame, tables.scores_table(scores, ["all"], list(scores["ppo"]["all"]))


def _learning(policy: TaskPolicy) -> Section:
    recipe, terms = policy.training["recipe"], policy.training["rewards"]
    terms = {"total": np.sum(list(terms.values()), axis=0), **terms}
    steps = np.arange(1, len(terms["total"]) + 1) * recipe["environments"] * recipe["horizon"] / 1e6
    curves = {name: (steps, np.array(values)) for name, values in terms.items()}
    figure = charts.chart({"ppo": curves}, ("millions of steps", "mean reward a step"))
    return Section("Learning curves", "In training, with its noise. A drop is the curriculum's next stage.", [], figure)
