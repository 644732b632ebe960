"""The classical baselines' runs, kept beside a report. They repeat exactly, so need not be flown again."""

from itertools import chain

from quadmimic.base.checkpoints import Checkpoints, code_digest
from quadmimic.base.files import digest
from quadmimic.evaluation.runs import Failures, Run
from quadmimic.evaluation.scenario import Outcome, Rig, Scenario


def fingerprint() -> str:
    return code_digest(("numpy", "pybullet"), leave_out=("cli", "export", "rl", "training"))


def key_of(scenario: Scenario, name: str, rig: Rig, seeds: int) -> str:
    """Only for a shipped scenario and a shipped controller, which their names identify."""
    output = getattr(rig.controller, "output", None)
    return digest(scenario.name, name, output, rig.airframe.as_table(), rig.rate, rig.simulator, rig.seed, seeds)


def save_run(checkpoints: Checkpoints, key: str, run: Run) -> None:
    curves, targets = run.outcome.curves, run.outcome.targets
    scores = [{case: {k: float(v) for k, v in its.items()} for case, its in each.items()} for each in run.scores]
    arrays = list(chain(*curves.values(), *targets.values()))
    checkpoints.save(key, [scores, run.failures, list(curves), list(targets)], arrays)


def saved_run(checkpoints: Checkpoints, key: str) -> Run | None:
    if (stored := checkpoints.load(key)) is None:
        return None
    (scores, failures, *titles), arrays = stored
    pairs = zip(arrays[::2], arrays[1::2], strict=True)
    curves, targets = ({title: next(pairs) for title in its} for its in titles)
    return Run(Outcome(scores[0], curves, targets), scores, {}, Failures(*failures))
