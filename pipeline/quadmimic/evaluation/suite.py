"""Flying controllers through scenarios, beside the classical baselines."""

import inspect
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quadmimic.base.checkpoints import Checkpoints, checkpoints_for
from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.base.executors import executor
from quadmimic.base.files import locking_outputs
from quadmimic.base.progress import progress
from quadmimic.evaluation import publishing, saved_runs
from quadmimic.evaluation.intervals import over_seeds
from quadmimic.evaluation.lineup import Lineup, line_up, reference_pids, stock_pid, stock_pids
from quadmimic.evaluation.report import PAGE
from quadmimic.evaluation.results import Results, ScenarioResults
from quadmimic.evaluation.runs import Failures, Run, run_scenario
from quadmimic.evaluation.scenario import Baselines, Rig, Scenario, Scores
from quadmimic.evaluation.scenarios import GROUPS, SCENARIOS

if TYPE_CHECKING:
    import pandas as pd

MAX_SEEDS = 100


def evaluate(
    controllers: Any,
    scenarios: Iterable[str | Scenario] | None = None,
    *,
    out: str | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Score controllers in PyBullet, as a frame with the columns of `results.csv`.

    `controllers` is one, a list, or a mapping from names; each is a name, a file, a model, "module:Class", or a
    class or object with the controller interface. `out` also writes the report there. `options` are `run_suite`'s.
    """
    known = inspect.signature(run_suite).parameters
    for name in options.keys() - known.keys():
        raise unknown("option", name, known)
    results = run_suite(controllers, scenarios, out=out, **options)
    for note in results.lineup.notes:
        warnings.warn(note, stacklevel=2)
    return results.frame()


@locking_outputs()
def run_suite(
    controllers: Any,
    scenarios: Iterable[str | Scenario] | None = None,
    *,
    out: str | Path | None = None,
    airframe: str | Path | None = None,
    rate: int | None = None,
    output: str = "rpm",
    seeds: int = 1,
    baselines: Any = None,
    rivals: bool = True,
    figures: Sequence[str] = ("svg",),
    flights: bool = False,
    simulator: str = "pybullet",
    workers: int = 0,
) -> Results:
    """`baselines` replaces the default ones, of which `rivals=False` keeps the stock PIDs alone.

    `figures` are the formats to write into `out`, and `flights` adds every flight there.
    """
    names = [scenarios] if isinstance(scenarios, str | Scenario) else scenarios or ["default"]
    chosen = list({each.name: each for name in names for each in _scenarios(name)}.values())
    if not isinstance(seeds, int) or not 1 <= seeds <= MAX_SEEDS:
        raise QuadmimicError(f"Seeds is how many to fly, from 1 to {MAX_SEEDS}, not {seeds!r}.")
    if flights and out is None:
        raise QuadmimicError("The flights are written beside the report, so they need `out`.")
    lineup = line_up(controllers, baselines, rivals, simulator, airframe=airframe, rate=rate, output=output)
    if not scenarios and not lineup.flies_any_airframe:
        chosen = [each for each in chosen if not each.any_airframe]  # only the baselines could fly those
    formats = [figures] if isinstance(figures, str) else list(figures)
    if out is not None:
        publishing.check_folder(Path(out), formats, [*lineup.sources, airframe])

    workers = workers or (1 if len(chosen) * len(lineup.distinct) == 1 else 0)  # a pool takes a second to start
    page = None if out is None else Path(out, PAGE)
    with (
        checkpoints_for(page, saved_runs.fingerprint() if page else "", keep=True) as checkpoints,
        tempfile.TemporaryDirectory() as scratch,
        executor(workers) as pool,
    ):
        results = Results(
            lineup, seeds, _fly(pool, lineup, chosen, seeds, checkpoints, Path(scratch) if flights else None)
        )
        if out is not None:
            publishing.publish(results, Path(out), formats, pool)
    return results


def _scenarios(given: str | Scenario) -> Sequence[Scenario]:
    """The one that is given or named, or those of a named group."""
    if isinstance(given, Scenario):
        return [given]
    if (name := given.lower().replace("-", "_")) not in SCENARIOS | GROUPS:
        raise unknown("scenario", given, [*SCENARIOS, *GROUPS])
    return GROUPS.get(name) or [SCENARIOS[name]]


def _fly(
    pool: Executor,
    lineup: Lineup,
    scenarios: list[Scenario],
    seeds: int,
    checkpoints: Checkpoints,
    scratch: Path | None,
) -> list[ScenarioResults]:
    rigs = {name: lineup.rigs[name] for name in lineup.distinct}
    references = {name: stock_pid(name, lineup.first) for name in stock_pids(rigs.values())}
    jobs = [
        (each, name, rig) for each in scenarios for name, rig in (references | rigs if each.compare else rigs).items()
    ]
    jobs.sort(key=lambda job: -job[2].rate)  # the longest first, so that no worker is left to finish alone
    runs: dict[str, dict[str, Run]] = {each.name: {} for each in scenarios}
    classical, pending = [name for name in lineup.baselines if not lineup.origin(name)], []
    for scenario, name, rig in jobs:
        is_shipped_baseline = name not in rigs or (name in classical and lineup.shipped.get(name) == name)
        can_save = SCENARIOS.get(scenario.name) is scenario and is_shipped_baseline and scratch is None
        key = saved_runs.key_of(scenario, name, rig, seeds) if can_save else None
        if key and (run := saved_runs.saved_run(checkpoints, key)):
            runs[scenario.name][name] = run
        else:
            future = pool.submit(run_scenario, scenario, rig, seeds, scratch if name in rigs else None)
            pending.append((runs[scenario.name], name, key, future))
    for its_runs, name, key, future in progress(pending, unit="run"):
        its_runs[name] = future.result()
        if key:
            saved_runs.save_run(checkpoints, key, its_runs[name])
    return [_gathered(each, runs[each.name], lineup) for each in scenarios]


def _gathered(scenario: Scenario, runs: Mapping[str, Run], lineup: Lineup) -> ScenarioResults:
    by_seed = {
        name: _compared(scenario, runs[lineup.copies.get(name, name)].scores, rig, runs)
        for name, rig in lineup.rigs.items()
    }
    scores = {name: over_seeds(samples) for name, samples in by_seed.items()}
    failures = {name: runs[name].failures for name in lineup.distinct}
    for group, members in lineup.groups.items():
        failures[group] = Failures.total(failures[name] for name in members)
        scores[group] = over_seeds([scores[name] for name in members], same_draws=True)
    outcomes = {name: runs[name].outcome for name in lineup.distinct}
    flights = {name: runs[name].flights for name in lineup.distinct}
    return ScenarioResults(scenario, scores, by_seed, outcomes, flights, failures)


def _compared(scenario: Scenario, samples: list[Scores], rig: Rig, runs: Mapping[str, Run]) -> list[Scores]:
    """Each seed's scores, with their ratios to the stock PID's on that seed."""
    if scenario.compare is None or not samples[0]:
        return samples
    same_rate, fast = (runs[name].scores for name in reference_pids(rig))
    return [scenario.compare(its, Baselines(*theirs)) for its, *theirs in zip(samples, same_rate, fast, strict=False)]
