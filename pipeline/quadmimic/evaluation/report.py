"""`report.html`, which holds all that it shows, and `results.csv`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from quadmimic.base.files import check_outputs, write_report_files
from quadmimic.evaluation.measures import measure
from quadmimic.evaluation.tables import Table

if TYPE_CHECKING:
    import pandas as pd

PAGE, SCORES = "report.html", "results.csv"
TEMPLATES = Path(__file__).parent / "templates"


class Section(NamedTuple):
    title: str
    description: str
    tables: Sequence[Table]
    figure: bytes | None = None  # SVG


def check_report(folder: str | Path, inputs: Iterable[object] = ()) -> None:
    check_outputs([Path(folder, PAGE), Path(folder, SCORES)], inputs)


def write_report(folder: Path, subtitle: str, sections: Sequence[Section], frame: pd.DataFrame) -> None:
    """A report of a few sections, all open."""
    write_report_files(folder, {SCORES: as_csv(frame), PAGE: render("page.html", subtitle=subtitle, sections=sections)})


def render(template: str, **values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"inline": _inline, "terms": _terms}
    return environment.get_template(template).render(version=metadata.version("quadmimic"), **values)


def as_csv(frame: pd.DataFrame) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe marks it as text."""
    texts = frame.select_dtypes(exclude="number")
    marked = {name: texts[name].replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True) for name in texts}
    return frame.assign(**marked).to_csv(index=False, na_rep="nan")


def _terms(metrics: Sequence[str], known: Sequence[str] = ()) -> Mapping[str, str]:
    return {metric: measure(metric).meaning for metric in metrics if measure(metric).meaning and metric not in known}


def _inline(figure: bytes) -> str:
    """Matplotlib's SVG as part of a page, with a class for each controller and points to a tenth of a pixel."""

    def tidy(tag: re.Match) -> str:
        text = re.sub(r' id="line-(\d+)-\w+"', r' class="line-\1"', tag[0]).replace(' id="legend_1"', ' class="legend"')
        text = re.sub(r' xmlns(:\w+)?="[^"]*"| id="[a-z2.]+_\d+"', "", text)
        return re.sub(r"(\.\d)\d{2,}| (?=\n)", r"\1", text) if text.startswith("<path") else text

    svg = figure[figure.index(b"<svg") :].decode()
    return re.sub(r"<[a-z][^>]*>", tidy, re.sub(r"<style.*?</style>", "", svg, flags=re.DOTALL))
