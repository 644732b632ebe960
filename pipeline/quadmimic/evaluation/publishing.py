"""The folder that `evaluate` writes: the page and the scores, and tables, figures and flights for a paper."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from quadmimic.base.errors import unknown
from quadmimic.base.files import check_outputs, write_report_files
from quadmimic.evaluation import scoreboards, verdict
from quadmimic.evaluation.palette import colours
from quadmimic.evaluation.report import PAGE, SCORES, Section, as_csv, check_report, render
from quadmimic.evaluation.results import Findings, Results

FIGURE_FORMATS = ("svg", "pdf", "png")
FEW_LINES = 5  # up to this many controllers, a plot opens with them all


def check_folder(folder: Path, formats: Sequence[str], inputs: Iterable[object]) -> None:
    for format in formats:
        if format not in FIGURE_FORMATS:
            raise unknown("figure format", format, FIGURE_FORMATS)
    check_report(folder, inputs)
    check_outputs(folder / name for name in ("seeds.csv", "tables/step.md", "figures/step.svg", "flights/step/a.npz"))


def publish(results: Results, folder: Path, formats: Sequence[str], pool: Executor) -> None:
    lineup = results.lineup
    labels = {name: lineup.label(name) for name in lineup.distinct}
    drawing = {
        each.scenario.name: pool.submit(_draw, ["svg", *formats], *_figure_of(each, labels), lineup.baselines)
        for each in results.findings
        if any(outcome.curves or outcome.targets for outcome in each.outcomes.values())
    }
    answers = verdict.answers(results)
    overall = {
        "student": answers[0].table,
        "rivals": answers[1].table,
        "headlines": scoreboards.headlines(results),
        "comparison": scoreboards.comparison(results, step) if (step := results.of("step")) else None,
        "controllers": scoreboards.controllers(results),
    }
    tables = {each.scenario.name: scoreboards.scenario_table(results, each) for each in results.findings}
    stems = _file_stems(tables, taken=overall)

    files: dict[str, bytes | str | Path] = {SCORES: as_csv(results.frame())}
    if results.seeds > 1:
        files["seeds.csv"] = as_csv(results.seed_frame())
    for stem, table in (overall | {stems[name]: table for name, table in tables.items()}).items():
        if table and table.rows:
            files |= {f"tables/{stem}.md": table.markdown(), f"tables/{stem}.tex": table.latex()}
    figures = {name: future.result() for name, future in drawing.items()}
    files |= {f"figures/{stems[name]}.{format}": its[format] for name, its in figures.items() for format in formats}
    for each in results.findings:
        for name, stem in _file_stems(labels).items():
            home = f"flights/{stems[each.scenario.name]}"
            files |= {f"{home}/{stem}-{batch}.npz": path for batch, path in each.flights[name].items()}

    sections = [
        Section(its.title, its.description, [tables[its.name]], figures.get(its.name, {}).get("svg"))
        for its in (each.scenario for each in results.findings)
    ]
    featured = {each for answer in answers for name in answer.featured for each in lineup.groups.get(name, [name])}
    lines = [
        {"label": labels[name], "colour": colour, "on": name in featured or len(labels) <= FEW_LINES or not featured}
        for name, colour in colours(list(labels), lineup.baselines).items()
    ]
    files[PAGE] = render("suite.html", results=results, answers=answers, tables=overall, sections=sections, lines=lines)
    write_report_files(folder, files)


def _figure_of(findings: Findings, labels: dict[str, str]) -> tuple[Any, ...]:
    curves = {labels[name]: outcome.curves for name, outcome in findings.outcomes.items()}
    targets = next((outcome.targets for outcome in findings.outcomes.values() if outcome.targets), {})
    return curves, findings.scenario.axis_labels, targets


def _draw(formats: Sequence[str], *figure: Any) -> dict[str, bytes]:
    from quadmimic.evaluation import plots  # in a worker, so that the command itself never waits for Matplotlib

    return plots.panels_as(list(dict.fromkeys(formats)), *figure)


def _file_stems(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """A name for a file from each of the user's, safe and distinct on any disk."""
    stems, used = {}, set(taken)
    for name in names:
        stem = re.sub(r"[^\w-]+", "_", name).strip("_-").lower()[:60] or "unnamed"
        while stem in used:
            stem += "_"
        stems[name] = stem
        used.add(stem)
    return stems
