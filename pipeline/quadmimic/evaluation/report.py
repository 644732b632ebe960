"""`report.html`, which holds all that it shows, and `results.csv`."""

from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from quadmimic.base.files import check_outputs, write_report_files
from quadmimic.evaluation.charts import Chart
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
    chart: Chart | None = None


def check_report(folder: str | Path, inputs: Iterable[object] = ()) -> None:
    check_outputs([Path(folder, PAGE), Path(folder, SCORES)], inputs)


def write_report(folder: Path, subtitle: str, sections: Sequence[Section], frame: pd.DataFrame) -> None:
    """A report of a few sections, for the commands other than `evaluate`."""
    write_report_files(folder, {SCORES: as_csv(frame), PAGE: render("page.html", subtitle=subtitle, sections=sections)})


def render(template: str, **values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["meaning"] = lambda metric: measure(metric).meaning
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template(template).render(version=metadata.version("quadmimic"), **values)


def as_csv(frame: pd.DataFrame) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe marks it as text."""
    texts = frame.select_dtypes(exclude="number")
    marked = {name: texts[name].replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True) for name in texts}
    return frame.assign(**marked).to_csv(index=False, na_rep="nan")
