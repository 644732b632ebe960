"""The tables of an evaluation that show every controller."""

from collections.abc import Sequence

from quadmimic.control.neural.controller import NNControl
from quadmimic.evaluation.measures import HIGHER, heading, measure
from quadmimic.evaluation.origins import Origin
from quadmimic.evaluation.results import Findings, Results
from quadmimic.evaluation.tables import Cell, Table, cell, ranked, scores_table
from quadmimic.simulation.flight import AXES


def scenario_table(results: Results, findings: Findings) -> Table:
    scores = {results.lineup.label(name): findings.scores[name] for name in results.shown}
    cases = findings.scenario.cases or list(dict.fromkeys(case for its in scores.values() for case in its))
    return scores_table(scores, cases, findings.scenario.metrics)


def headline_cell(findings: Findings, name: str) -> Cell:
    assert findings.scenario.headline
    case, metric = findings.scenario.headline
    return cell(findings.scores[name].get(case, {}), metric)


def headline_labels(findings: Findings) -> list[Cell]:
    """The scenario and its measure, with an arrow where more is better."""
    assert findings.scenario.headline
    case, metric = findings.scenario.headline
    which = "" if case in ("all", "mean", "largest", "flight", "saddle") else f", {case}"
    return [Cell(findings.scenario.name), Cell(heading(metric) + which + " ↑" * (measure(metric).better == HIGHER))]


def with_headlines(results: Results) -> list[tuple[Findings, str]]:
    """The scenarios that have a headline measure, each with its metric."""
    return [(each, each.scenario.headline[1]) for each in results.findings if each.scenario.headline]


def headlines(results: Results, names: Sequence[str] | None = None) -> Table:
    """Each controller's value of each scenario's headline measure."""
    names, measured = names or results.shown, with_headlines(results)
    rows = [
        [*headline_labels(each), *ranked([headline_cell(each, name) for name in names], metric)]
        for each, metric in measured
    ]
    header = ["scenario", "measure", *map(results.lineup.label, names)]
    return Table(header, rows, labels=2, metrics=[metric for _, metric in measured])


def crashes(results: Results) -> dict[str, list[str]]:
    """The scenarios in any case of which each controller crashed."""
    return {
        name: [
            each.scenario.name
            for each in results.findings
            if any(row.get("crashed") or row.get("share_crashed") for row in each.scores[name].values())
        ]
        for name in results.lineup.distinct
    }


def comparison(results: Results, step: Findings) -> Table:
    """The paper's Table 12, with F1_strict beside it. MSE is of the scaled labels, in validation."""
    scores = {}
    for name in results.shown:
        its, controller = step.scores[name], getattr(results.lineup.rigs.get(name), "controller", None)
        made = controller.model.design.provenance if isinstance(controller, NNControl) else {}
        mse = {"MSE": made["validation"]["mse"]} if made.get("validation") and "finetuning" not in made else {}
        axes = {f"F1 {axis}": its[axis]["F1"] for axis in AXES if "F1" in its.get(axis, {})}
        scores[results.lineup.label(name)] = {"mean": {**its.get("mean", {}), **axes, **mse}}
    table = scores_table(scores, ["mean"], ["MSE", *(f"F1 {axis}" for axis in AXES), "F1", "Q", "Total", "F1_strict"])
    return Table(table.header[1:], [row[1:] for row in table.rows], metrics=table.metrics)


def controllers(results: Results) -> Table:
    """What each one is, and for a network what it was made from."""
    lineup, rows = results.lineup, []
    for name in lineup.distinct:
        rig = lineup.rigs[name]
        kind, made = type(rig.controller).__name__, ["–"] * 3
        if isinstance(rig.controller, NNControl):
            origin = Origin.of(rig.controller.model.design)
            kind = f"{rig.controller.model.design.family} network" + ", fine-tuned" * origin.fine_tuned
            made = [origin.teacher or "–", origin.dataset or "–", ", ".join(map(str, origin.seeds)) or "–"]
        rows.append([lineup.label(name), kind, f"{rig.rate} Hz", *made, ", ".join(crashes(results)[name]) or "–"])
    rows += [[name, f"mean of {', '.join(members)}", *["–"] * 5] for name, members in lineup.groups.items()]
    header = ["controller", "what it is", "rate", "teacher", "dataset", "training seeds", "crashed in some case of"]
    return Table(header, [[Cell(str(text)) for text in row] for row in rows], labels=len(header))
