"""Flying controllers through scenarios, beside the PID baselines."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm.auto import tqdm

from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.base.executors import executor
from quadmimic.base.files import check_writable
from quadmimic.control.dslpid_control import SHIPPED_GAINS, DSLPIDControl
from quadmimic.control.nn_control import NNControl
from quadmimic.evaluation.scenario import Baselines, Outcome, Rig, Scenario
from quadmimic.evaluation.scenarios import SCENARIOS
from quadmimic.physics.airframe import MIN_PHYSICS_RATE, Airframe, load_airframe

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("controller", "scenario", "case", "metric", "value")
DEFAULT_RATE = 48  # Hz
RIVALS = ("limited", "retuned", "agile", "robust")  # shipped gains
PID_PREFIX = "dslpid_"


@dataclass(frozen=True)
class Results:
    scenarios: Sequence[Scenario]
    rigs: dict[str, Rig]  # by controller
    baselines: frozenset[str]
    outcomes: dict[str, dict[str, Outcome]]  # by scenario, then controller

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [
            (controller, scenario, case, metric, float(value))
            for scenario, outcomes in self.outcomes.items()
            for controller, outcome in outcomes.items()
            for case, scores in outcome.scores.items()
            for metric, value in scores.items()
        ]
        return pd.DataFrame(rows, columns=list(COLUMNS))


def evaluate(
    controllers: Any,
    scenarios: Iterable[str | Scenario] | None = None,
    *,
    out: str | Path | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """Score controllers in PyBullet, as a frame with the columns of `results.csv`.

    `controllers` is one, a list, or a mapping from names; each is a model's name or path, or any object
    with the controller interface. `out` also writes the report there. `options` are those of `run_suite`.
    """
    return run_suite(controllers, scenarios, out=out, **options).frame()


def run_suite(
    controllers: Any,
    scenarios: Iterable[str | Scenario] | None = None,
    *,
    out: str | Path | None = None,
    airframe: str | Path | None = None,
    rate: int | None = None,
    rivals: bool = True,
    simulator: str = "pybullet",
    workers: int = 0,
) -> Results:
    """`airframe` and `rate` are for controllers that have none of their own; `rivals` adds the retuned PIDs."""
    names = [scenarios] if isinstance(scenarios, str | Scenario) else scenarios or SCENARIOS
    chosen = list({each.name: each for each in map(_scenario, names)}.values())
    rigs = make_rigs(controllers, airframe, rate, simulator)
    baselines = _baselines(list(rigs.values()), rivals)
    if taken := rigs.keys() & baselines.keys():
        rigs = {f"{name} (yours)" if name in taken else name: rig for name, rig in rigs.items()}
    rigs |= baselines
    if out is not None:
        check_writable(Path(out, "report.html"))

    # best.h5 is a copy of one family's file, and flies once.
    twins: dict[Any, str] = {}
    flown_as = {
        name: twins.setdefault(rig.controller.model.content if type(rig.controller) is NNControl else name, name)
        for name, rig in rigs.items()
    }
    with executor(workers) as pool:
        futures = {(each.name, name): pool.submit(each.run, rigs[name]) for each in chosen for name in twins.values()}
        flown = {key: future.result() for key, future in tqdm(futures.items(), unit="scenario", disable=None)}
        outcomes = {
            each.name: _compared(each, {name: flown[each.name, flown_as[name]] for name in rigs}, rigs)
            for each in chosen
        }
        results = Results(chosen, rigs, frozenset(baselines), outcomes)
        if out is not None:
            from quadmimic.evaluation.report import write_suite_report

            write_suite_report(results, Path(out), pool)
    return results


def load_controller(source: Any, airframe: Airframe | None = None) -> Any:
    """A model, "dslpid", "dslpid_retuned" and the like, or a gains file. An object is its own controller."""
    if not isinstance(source, str | Path):
        if not all(hasattr(source, method) for method in ("reset", "computeControlFromState")):
            raise QuadmimicError(f"{source!r} is no controller: it needs reset and computeControlFromState.")
        return source
    name = str(source).lower()
    gains = {"dslpid": "stock"} | {PID_PREFIX + path.stem: path for path in SHIPPED_GAINS.glob("*.toml")}
    if name.endswith(".toml") or name in gains:
        return DSLPIDControl(airframe or "cf2x", gains=gains.get(name, source))
    return NNControl(source)


def _scenario(given: str | Scenario) -> Scenario:
    if isinstance(given, Scenario):
        return given
    if (name := given.lower().replace("-", "_")) not in SCENARIOS:
        raise unknown("scenario", given, SCENARIOS)
    return SCENARIOS[name]


def _named(controllers: Any) -> dict[str, Any]:
    if isinstance(controllers, Mapping):
        return {str(name): each for name, each in controllers.items()}
    listed = list(controllers) if isinstance(controllers, list | tuple) else [controllers]
    names = [Path(each).stem if isinstance(each, str | Path) else type(each).__name__ for each in listed]
    counts = Counter(names)
    return {
        name if counts[name] == 1 else str(each) if isinstance(each, str | Path) else f"{name} {index + 1}": each
        for index, (name, each) in enumerate(zip(names, listed, strict=True))
    }


def make_rigs(
    controllers: Any, airframe_source: str | Path | None, rate: int | None, simulator: str = "pybullet"
) -> dict[str, Rig]:
    """Each controller by name, on the one airframe that they all fly."""
    sources = _named(controllers)
    if not sources:
        raise QuadmimicError("Give at least one controller to evaluate.")
    if rate is not None and not 1 <= rate <= 1000:
        raise QuadmimicError(f"The rate must be from 1 to 1000 Hz, not {rate}.")
    loaded = {name: load_controller(source) for name, source in sources.items()}
    networks = [each for each in loaded.values() if isinstance(each, NNControl)]
    if airframe_source is not None:
        airframe = load_airframe(airframe_source)
    elif len({each.airframe for each in networks}) > 1:
        raise QuadmimicError("These models are for different airframes. Evaluate them apart, or give --airframe.")
    else:
        its = getattr([*networks, *loaded.values()][0], "airframe", None)
        airframe = its if isinstance(its, Airframe) else load_airframe("cf2x")
    if any(len(each.airframe.rotors) != len(airframe.rotors) for each in networks):
        raise QuadmimicError(f"A model does not have the {len(airframe.rotors)} rotors of {airframe.name}.")
    shared_rate = rate or (networks[0].rate if networks else DEFAULT_RATE)
    return {
        name: Rig(each, airframe, rate or each.rate, simulator)
        if isinstance(each, NNControl)
        else Rig(load_controller(sources[name], airframe), airframe, shared_rate, simulator)
        for name, each in loaded.items()
    }


def _baselines(rigs: Sequence[Rig], rivals: bool) -> dict[str, Rig]:
    first = rigs[0]
    rates = sorted({rig.rate for rig in rigs} | {MIN_PHYSICS_RATE})
    stock = {
        f"{PID_PREFIX}{rate}": replace(first, controller=DSLPIDControl(first.airframe), rate=rate) for rate in rates
    }
    return stock | {
        PID_PREFIX + gains: replace(first, controller=DSLPIDControl(first.airframe, gains=gains))
        for gains in (RIVALS if rivals else ())
    }


def _compared(scenario: Scenario, outcomes: dict[str, Outcome], rigs: dict[str, Rig]) -> dict[str, Outcome]:
    if scenario.compare is None:
        return outcomes
    fast = outcomes[f"{PID_PREFIX}{MIN_PHYSICS_RATE}"].scores
    return {
        name: replace(
            outcome,
            scores=scenario.compare(outcome.scores, Baselines(outcomes[f"{PID_PREFIX}{rigs[name].rate}"].scores, fast)),
        )
        for name, outcome in outcomes.items()
    }
