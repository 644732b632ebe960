"""The tables that set controllers side by side."""

from collections.abc import Sequence
from typing import NamedTuple

from quadmimic.control.neural.controller import NNControl
from quadmimic.evaluation.lineup import is_stock_pid
from quadmimic.evaluation.results import Results, ScenarioResults
from quadmimic.evaluation.runs import Failures
from quadmimic.evaluation.tables import LOSS, TIE, WIN, Cell, Table, Unit, cell, compare, mark_best, scores_table
from quadmimic.simulation.flight import AXES

PURPOSES = {  # of the shipped controllers
    "universal": "The network for any multirotor, even one unlike its file.",
    "robust": "A network for a Crazyflie that is not well known.",
    "agile": "A network for the quickest moves on a simulated Crazyflie with no lag.",
    "imitation": "A network that copies the PID, faults and all, as in the paper.",
    "geometric": "The classical controller for any multirotor: universal without its network.",
    "geometric_agile": "Geometric, tuned for a drone that is exactly its file.",
    "geometric_untuned": "Geometric, with the gains that tuning starts from.",
    "dslpid": "gym-pybullet-drones' PID, with its stock gains.",
    "dslpid_retuned": "The PID, with gains searched for a small step.",
    "dslpid_limited": "The stock PID, with large errors limited.",
    "dslpid_agile": "The PID, tuned as agile was.",
    "dslpid_robust": "The PID, tuned as robust was.",
}
WHOLE_SCENARIO = ("all", "mean", "largest", "flight", "saddle")  # cases that a heading need not name


class Record(NamedTuple):
    """The scenarios that one controller won, tied and lost against another."""

    wins: list[str]
    ties: list[str]
    losses: list[str]

    @property
    def lead(self) -> int:
        return len(self.wins) - len(self.losses)

    def __str__(self) -> str:
        return "wins {}, ties {} and loses {}".format(*map(len, self))


def scenario_table(results: Results, flown: ScenarioResults) -> Table:
    """Without the controllers that took no part."""
    scores = {results.lineup.label(name): flown.scores[name] for name in results.shown if flown.scores[name]}
    cases = flown.scenario.cases or list(dict.fromkeys(case for its in scores.values() for case in its))
    return scores_table(scores, cases, flown.scenario.metrics) if scores else Table(["case"], [])


def scenario_links(names: Sequence[str]) -> Cell:
    return Cell(", ".join(names) or "–", style="prose", links=tuple(names))


def headline_row(flown: ScenarioResults, names: Sequence[str]) -> list[Cell]:
    """The scenario, its main measure, and each one's score. The unit is the same in every table."""
    assert flown.scenario.headline
    case, metric = flown.scenario.headline
    scores = {name: its.get(case, {}) for name, its in flown.scores.items()}
    unit = Unit.for_scores(scores.values(), metric)
    heading = unit.heading(metric) + ("" if case in WHOLE_SCENARIO else f", {case}")
    return [scenario_links([flown.scenario.name]), Cell(heading), *(cell(scores[name], metric, unit) for name in names)]


def headlines(results: Results, names: Sequence[str]) -> Table:
    """Each one's score on each scenario's main measure, with the best marked."""
    rows = []
    for each in results.with_headlines:
        scenario, heading, *scores = headline_row(each, names)
        rows.append([scenario, heading, *mark_best(scores, each.headline_metric)])
    header = ["scenario", "measure", *map(results.lineup.label, names)]
    return Table(header, rows, labels=2, metrics=[each.headline_metric for each in results.with_headlines])


def head_to_head(results: Results, ours: str, theirs: str) -> Record:
    """On each scenario's main measure, over the scenarios that both flew."""
    outcomes = {}
    for each in results.with_headlines:
        *_, our_score, their_score = headline_row(each, [ours, theirs])
        outcomes[each.scenario.name] = compare(our_score, their_score, each.headline_metric)
    return Record(*([name for name, its in outcomes.items() if its == outcome] for outcome in (WIN, TIE, LOSS)))


def records(results: Results) -> Table:
    """Each of the user's controllers against every other controller."""
    label, names = results.lineup.label, results.contenders
    rows = [
        [
            Cell(label(ours)),
            Cell(label(theirs)),
            *(Cell(str(len(each))) for each in record),
            scenario_links(record.losses),
        ]
        for ours in names
        for theirs in names
        if ours not in results.lineup.baselines
        and ours != theirs
        and any(record := head_to_head(results, ours, theirs))
    ]
    return Table(["controller", "rival", "wins", "ties", "losses", "loses in"], rows, labels=6)


def failure_cell(failures: Failures) -> Cell:
    flights, crashed, lost = failures
    if not flights:
        return Cell("–")
    counts = f"{crashed:,} crashed" + (f", {lost:,} lost" if lost else "")
    return Cell(f"{100 * failures.share:.1f}%", failures.share, aside=f"{counts} of {flights:,}")


def crashes(results: Results) -> Table:
    """How many flights of each scenario crashed or were lost."""

    def count(failures: Failures) -> Cell:
        text = f"{failures.crashed:,}" + (f" + {failures.lost:,} lost" if failures.lost else "")
        return Cell(text if failures.flights else "–", style="failed" * bool(failures.share))

    names, rows = results.lineup.distinct, []
    for each in results.scenarios:
        flights = max(each.failures[name].flights for name in names)
        rows.append(
            [scenario_links([each.scenario.name]), Cell(f"{flights:,}"), *(count(each.failures[n]) for n in names)]
        )
    return Table(["scenario", "flights", *map(results.lineup.label, names)], rows)


def comparison(results: Results, step: ScenarioResults) -> Table:
    """The paper's Table 12, with F1_strict beside it. MSE is of the scaled labels, in validation."""
    scores = {}
    for name in results.shown:
        its, controller = step.scores[name], getattr(results.lineup.rigs.get(name), "controller", None)
        made = controller.model.design.provenance if isinstance(controller, NNControl) else {}
        mse = {"MSE": made["validation"]["mse"]} if made.get("validation") and "finetuning" not in made else {}
        axes = {f"F1 {axis}": its[axis]["F1"] for axis in AXES if "F1" in its.get(axis, {})}
        scores[results.lineup.label(name)] = {"mean": {**its.get("mean", {}), **axes, **mse}}
    table = scores_table(scores, ["mean"], ["MSE", *(f"F1 {axis}" for axis in AXES), "F1", "Q", "Total", "F1_strict"])
    return table.without("case")


def purpose(results: Results, name: str) -> str:
    """What a shipped controller is for, or else what kind of controller it is."""
    lineup = results.lineup
    source = lineup.shipped.get(name, "")
    if is_stock_pid(source):
        return f"gym-pybullet-drones' stock PID, at {lineup.rigs[name].rate} Hz."
    if source in PURPOSES:
        return PURPOSES[source]
    if (origin := lineup.origin(name)) is None:
        return f"Your {type(lineup.rig(name).controller).__name__}."
    return "Your fine-tuned network." if origin.fine_tuned else "Your network that copies its teacher."


def controllers(results: Results) -> Table:
    """What each one is, what a network was made from, and where each crashed."""
    lineup, rows = results.lineup, []
    for name in lineup.distinct:
        rig = lineup.rigs[name]
        kind, made = type(rig.controller).__name__, ["–"] * 3
        if origin := lineup.origin(name):
            kind = f"{origin.family} network" + ", fine-tuned" * origin.fine_tuned
            made = [origin.teacher or "–", origin.dataset or "–", ", ".join(map(str, origin.seeds)) or "–"]
        crashed_in = scenario_links([each.scenario.name for each in results.scenarios if each.failures[name].crashed])
        rows.append([*map(Cell, [lineup.label(name), kind, f"{rig.rate} Hz", *made]), crashed_in])
    rows += [[*map(Cell, [name, f"mean of {', '.join(its)}", *"–––––"])] for name, its in lineup.groups.items()]
    header = ["controller", "what it is", "rate", "teacher", "dataset", "training seeds", "crashed in"]
    return Table(header, rows, labels=len(header))
