"""`report.html`, which holds all that it shows, and `results.csv`."""

import base64
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

import jinja2
import pandas as pd

from quadmimic.base.files import write_report_files
from quadmimic.evaluation import plots, tables
from quadmimic.evaluation.suite import Results
from quadmimic.evaluation.tables import Table


class Section(NamedTuple):
    title: str
    description: str
    tables: Sequence[Table]
    figure: bytes | None = None  # PNG


def write_report(folder: Path, subtitle: str, sections: Sequence[Section], frame: pd.DataFrame) -> None:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = environment.get_template("report.html").render(subtitle=subtitle, sections=sections)
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe marks it as text.
    names = {name: frame[name].replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True) for name in frame.columns[:-1]}
    scores = frame.assign(**names).to_csv(index=False, na_rep="nan")
    write_report_files(folder, {"results.csv": scores, "report.html": page})


def write_suite_report(results: Results, folder: Path, pool: Executor) -> None:
    figures = {}
    for scenario in results.scenarios:
        outcomes = results.outcomes[scenario.name]
        curves = {name: outcome.curves for name, outcome in outcomes.items()}
        targets = next(iter(outcomes.values())).targets
        if targets or any(curves.values()):
            figures[scenario.name] = pool.submit(plots.panels, curves, scenario.axis_labels, targets, results.baselines)

    sections = [Section("Verdict", _KEY, [tables.verdict(results), tables.headlines(results)])]
    if "step" in results.outcomes:
        sections.append(Section("Comparison", _COMPARISON, [tables.comparison(results)]))
    for each in results.scenarios:
        figure = figures[each.name].result() if each.name in figures else None
        sections.append(Section(each.title, each.description, [tables.scenario_table(results, each)], figure))
    rig = next(iter(results.rigs.values()))
    write_report(folder, f"{rig.airframe.name} in {rig.simulator}, at {rig.rate} Hz", sections, results.frame())


_KEY = (
    "dslpid_48 and dslpid_240 are the stock PID at those rates. dslpid_limited limits its errors as the networks "
    "do; dslpid_retuned adds gains searched for the step; dslpid_agile and dslpid_robust have gains fine-tuned on "
    "the Crazyflie for the objectives of those networks. A flight that crashed, or was lost by ending over 1 m "
    "from its target, has no score. The best value is bold."
)
_COMPARISON = "The 0.2 step, as in the paper's Table 12. MSE is of the scaled labels, on the validation flights."
