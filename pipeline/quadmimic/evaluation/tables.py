"""Scores as tables, for the terminal, the report and a paper alike."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from quadmimic.evaluation.measures import HIGHER, NEITHER, heading, is_bound, measure
from quadmimic.evaluation.scenario import Scores

TERMINAL_WIDTH = 100
_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "–": "--", "×": r"$\times$"}
    | {"↑": r"$\uparrow$"}
)


class Cell(NamedTuple):
    text: str
    value: float = math.nan
    style: str = ""  # "best" or "failed"
    interval: tuple[float, float] | None = None  # 95%

    @property
    def aside(self) -> str:
        """The interval, as it is printed after the text."""
        return f"[{number(self.interval[0])}, {number(self.interval[1])}]" if self.interval else ""

    def __str__(self) -> str:
        return f"{self.text} {self.aside}".rstrip()


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1  # leading columns that hold names
    metrics: Sequence[str] = ()  # those that a reader may need defined

    def __str__(self) -> str:
        """Columns that do not fit a terminal carry on below, under the same names."""
        columns = [
            [text.ljust(width) if index < self.labels else text.rjust(width) for text in column]
            for index, column in enumerate(zip(self.header, *(map(str, row) for row in self.rows), strict=True))
            for width in [max(map(len, column))]
        ]
        blocks = [columns[: self.labels + 1]]
        for column in columns[self.labels + 1 :]:
            if sum(len(each[0]) + 2 for each in blocks[-1]) + len(column[0]) > TERMINAL_WIDTH:
                blocks.append(columns[: self.labels])
            blocks[-1].append(column)
        return "\n\n".join("\n".join("  ".join(line).rstrip() for line in zip(*its, strict=True)) for its in blocks)

    def markdown(self) -> str:
        def line(texts: Iterable[str]) -> str:
            return f"| {' | '.join(texts)} |\n"

        def plain(text: str) -> str:
            return re.sub(r"[\\`*|<>\[\]&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))

        def shown(cell: Cell) -> str:
            return f"{f'**{plain(cell.text)}**' if cell.style == 'best' else plain(cell.text)} {cell.aside}".rstrip()

        rule = ("---" if index < self.labels else "--:" for index in range(len(self.header)))
        return line(map(plain, self.header)) + line(rule) + "".join(line(map(shown, row)) for row in self.rows)

    def latex(self) -> str:
        """A `tabular`, which needs the booktabs package."""

        def line(texts: Iterable[str]) -> str:
            return " & ".join(texts) + " \\\\\n"

        def plain(text: str) -> str:
            return " ".join(text.split()).translate(_LATEX)

        def shown(cell: Cell) -> str:
            text = rf"\textbf{{{plain(cell.text)}}}" if cell.style == "best" else plain(cell.text)
            return rf"{text} {{\scriptsize {cell.aside}}}" if cell.aside else text

        body = "".join(line(map(shown, row)) for row in self.rows)
        return (
            f"\\begin{{tabular}}{{{'l' * self.labels}{'r' * (len(self.header) - self.labels)}}}\n\\toprule\n"
            f"{line(map(plain, self.header))}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}\n"
        )


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.2e}" if 0 < abs(value) < 1e-3 else f"{value:.3g}"


def cell(scores: Mapping[str, float], metric: str) -> Cell:
    if metric not in scores:
        for flag in ("crashed", "lost", "not_an_input"):
            if scores.get(flag):
                return Cell(flag.replace("_", " "), style="" if flag == "not_an_input" else "failed")
        return Cell("–")
    value = float(scores[metric])
    if not math.isfinite(value):
        return Cell("undefined") if math.isnan(value) else Cell("crashed", style="failed")
    if metric == "Ts" and scores.get("settled", 1) < 1:
        return Cell(f"{number(value)} (unsettled)", value, "failed")
    low, high = (float(scores.get(f"{metric}_{end}", value)) for end in ("low", "high"))
    return Cell(number(value), value, interval=(low, high) if number(low) != number(high) else None)


def ranked(cells: Sequence[Cell], metric: str) -> list[Cell]:
    """The same cells with the best marked. Values that print alike tie."""
    scored, better = [each for each in cells if math.isfinite(each.value) and not each.style], measure(metric).better
    if not scored or better == NEITHER or len(cells) == 1:
        return list(cells)
    best = max(scored, key=lambda each: better * each.value)
    if better == HIGHER and best.value == 0:
        return list(cells)
    return [each._replace(style="best") if each.text == best.text else each for each in cells]


def scores_table(scores: Mapping[str, Scores], cases: Sequence[str], metrics: Sequence[str]) -> Table:
    """A row for each case and controller; with one metric, a row for each case and a column a controller."""
    names, metrics = list(scores), [metric for metric in metrics if not is_bound(metric, metrics)]

    def column(case: str, metric: str) -> list[Cell]:
        return ranked([cell(scores[name].get(case, {}), metric) for name in names], metric)

    if len(metrics) == 1:
        rows = [[Cell(case), *column(case, metrics[0])] for case in cases]
        return Table([heading(metrics[0]), *names], rows, metrics=metrics)
    rows = [
        [Cell(case), Cell(name), *cells]
        for case in cases
        for name, *cells in zip(names, *(column(case, metric) for metric in metrics), strict=True)
    ]
    return Table(["case", "controller", *map(heading, metrics)], rows, labels=2, metrics=metrics)
