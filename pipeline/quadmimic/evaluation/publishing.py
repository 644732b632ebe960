"""The folder that `evaluate` writes: the page and the scores, and tables, figures and flights for a paper."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from pathlib import Path

from quadmimic.base.errors import unknown
from quadmimic.base.files import check_outputs, write_report_files
from quadmimic.evaluation import scoreboards, verdict
from quadmimic.evaluation.charts import Chart, chart
from quadmimic.evaluation.report import PAGE, SCORES, as_csv, check_report, render
from quadmimic.evaluation.results import Results, ScenarioResults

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
    choice, imitation = verdict.recommendation(results), verdict.imitation(results)
    # Head to head is from the side of the user's best controller, even if a baseline is the one to fly.
    ours = next(name for name in choice.controllers if name not in lineup.baselines)
    featured = [*choice.controllers[:2], ours, *(imitation.controllers if imitation else ())]
    charts = {each.scenario.name: _chart(results, each, featured) for each in results.scenarios}
    drawing = {name: pool.submit(_draw, its, formats) for name, its in charts.items() if its.panels}

    overall = {
        "ranking": choice.table,
        "student": imitation.table if imitation else None,
        "rivals": scoreboards.records(results),
        "crashes": scoreboards.crashes(results),
        "headlines": scoreboards.headlines(results, results.shown),
        "comparison": scoreboards.comparison(results, step) if (step := results.of("step")) else None,
        "controllers": scoreboards.controllers(results),
    }
    stems = _file_stems(charts, taken=[*overall, "scenarios"])
    by_scenario = {stems[each.scenario.name]: scoreboards.scenario_table(results, each) for each in results.scenarios}
    tables = {stem: table for stem, table in (overall | by_scenario).items() if table and table.rows}

    files: dict[str, bytes | str | Path] = {SCORES: as_csv(results.frame())}
    if results.seeds > 1:
        files["seeds.csv"] = as_csv(results.seed_frame())
    for stem, table in tables.items():
        files |= {f"tables/{stem}.md": table.markdown(), f"tables/{stem}.tex": table.latex()}
    for name, future in drawing.items():
        files |= {f"figures/{stems[name]}.{format}": content for format, content in future.result().items()}
    for each in results.scenarios:
        for name, stem in _file_stems(lineup.distinct).items():
            home = f"flights/{stems[each.scenario.name]}"
            files |= {f"{home}/{stem}-{batch}.npz": path for batch, path in each.flights[name].items()}

    duels = [
        (lineup.label(rival), record, scoreboards.headlines(results, [ours, rival]))
        for rival in choice.controllers
        if rival != ours and any(record := scoreboards.head_to_head(results, ours, rival))
    ]
    files[PAGE] = render(
        "suite.html", results=results, choice=choice, imitation=imitation, ours=lineup.label(ours), duels=duels,
        tables=tables, charts=charts, stems=stems, formats=list(dict.fromkeys(formats)), as_safe=verdict.AS_SAFE,
    )  # fmt: skip
    write_report_files(folder, files)


def _chart(results: Results, flown: ScenarioResults, featured: Sequence[str]) -> Chart:
    lineup, outcomes = results.lineup, flown.outcomes
    members = {member for name in featured for member in lineup.groups.get(name, [name])}
    unticked = [lineup.label(name) for name in outcomes if name not in members and len(outcomes) > FEW_LINES]
    curves = {lineup.label(name): outcome.curves for name, outcome in outcomes.items()}
    targets = next((outcome.targets for outcome in outcomes.values() if outcome.targets), None)
    return chart(curves, flown.scenario.axis_labels, lineup.baselines, targets, flown.scenario.panel_axes, unticked)


def _draw(chart: Chart, formats: Sequence[str]) -> dict[str, bytes]:
    from quadmimic.evaluation import plots  # in a worker, so that the command itself never waits for Matplotlib

    return plots.draw(chart, formats)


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
