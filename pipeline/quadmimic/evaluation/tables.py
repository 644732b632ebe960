"""Scores as tables, for the terminal, the report and a paper alike."""

import math
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from quadmimic.evaluation.measures import HIGHER, LOWER, NEITHER, is_bound, measure
from quadmimic.evaluation.scenario import Scores

TERMINAL_WIDTH = 100
WIN, TIE, LOSS = "win", "tie", "loss"
RESOLUTION = {"m": 1e-4}  # by unit; scores nearer than this tie
ARROWS = {LOWER: " ↓", HIGHER: " ↑", NEITHER: ""}
_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "–": "--", "×": r"$\times$"}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "≥": r"$\geq$", "≤": r"$\leq$", "π": r"$\pi$"}
)


class Cell(NamedTuple):
    text: str
    value: float = math.nan  # in the metric's own unit, whatever the text is in
    style: str = ""  # "best", "failed", or "prose" for text that may wrap
    interval: tuple[float, float] | None = None  # 95%
    aside: str = ""  # small print after the text, such as the interval
    links: tuple[str, ...] = ()  # the scenarios that the text lists, to which the page links

    def __str__(self) -> str:
        return f"{self.text} {self.aside}".rstrip()


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1  # leading columns that hold names
    metrics: Sequence[str] = ()  # those that a reader may need defined

    def columns(self) -> list[tuple[Any, ...]]:
        """Each column's title, followed by its cells."""
        return list(zip(self.header, *self.rows, strict=True))

    def without(self, *titles: str) -> Table:
        kept = [index for index, title in enumerate(self.header) if title not in titles]
        header, rows = [self.header[index] for index in kept], [[row[index] for index in kept] for row in self.rows]
        return Table(header, rows, sum(index < self.labels for index in kept), self.metrics)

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
            return rf"{text} {{\scriptsize {plain(cell.aside)}}}" if cell.aside else text

        body = "".join(line(map(shown, row)) for row in self.rows)
        return (
            f"\\begin{{tabular}}{{{'l' * self.labels}{'r' * (len(self.header) - self.labels)}}}\n\\toprule\n"
            f"{line(map(plain, self.header))}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}\n"
        )


class Unit(NamedTuple):
    """The unit in which scores that stand side by side are all printed."""

    name: str
    size: float = 1.0  # in the metric's own unit

    @classmethod
    def for_scores(cls, scores: Iterable[Mapping[str, float]], metric: str) -> Unit:
        name = measure(metric).unit
        values = [abs(each[metric]) for each in scores if 0 < abs(each.get(metric, 0)) < math.inf]
        if name == "m":
            return cls("mm", 1e-3) if min(values, default=1) < 0.1 else cls(name)
        if not values or (typical := statistics.median(values)) >= 1e-3:
            return cls(name)
        power = 3 * math.floor(math.log10(typical) / 3)
        return cls(f"×1e{power} {name}".rstrip(), 10.0**power)

    def text(self, value: float) -> str:
        """To three figures and at most six decimals, never with an exponent of its own."""
        value /= self.size
        return number(value) if abs(value) >= 1e-3 else f"{value:.6f}".rstrip("0").rstrip(".")

    def heading(self, metric: str) -> str:
        """The metric with its unit, and an arrow that points the better way."""
        return f"{metric}{f' ({self.name})' if self.name else ''}{ARROWS[measure(metric).better]}"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def cell(scores: Mapping[str, float], metric: str, unit: Unit | None = None) -> Cell:
    if metric not in scores:
        for flag in ("crashed", "lost", "not_an_input"):
            if scores.get(flag):
                return Cell(flag.replace("_", " "), style="" if flag == "not_an_input" else "failed")
        return Cell("–")
    value, printed = float(scores[metric]), unit.text if unit else number
    if not math.isfinite(value):
        return Cell("undefined") if math.isnan(value) else Cell("failed", style="failed")
    if metric == "Ts" and scores.get("settled", 1) < 1:
        return Cell(f"{printed(value)} (unsettled)", value, "failed")
    text = "≥ " * bool(scores.get(f"{metric}_at_limit")) + printed(value)
    low, high = (float(scores.get(f"{metric}_{end}", value)) for end in ("low", "high"))
    if printed(low) == printed(high):
        return Cell(text, value)
    return Cell(text, value, interval=(low, high), aside=f"[{printed(low)}, {printed(high)}]")


def compare(ours: Cell, theirs: Cell, metric: str) -> str | None:
    """A win, a tie or a loss for `ours`, or None if either took no part. Every table and verdict uses this rule."""
    if any(math.isnan(each.value) and each.style != "failed" for each in (ours, theirs)):
        return None
    if "failed" in (ours.style, theirs.style):
        return TIE if ours.style == theirs.style else LOSS if ours.style == "failed" else WIN
    (our_low, our_high), (their_low, their_high) = (each.interval or (each.value,) * 2 for each in (ours, theirs))
    gap = max(our_low - their_high, their_low - our_high)
    if ours.text == theirs.text or gap <= RESOLUTION.get(measure(metric).unit, 0.0):
        return TIE
    return WIN if measure(metric).better * (ours.value - theirs.value) > 0 else LOSS


def mark_best(cells: Sequence[Cell], metric: str) -> list[Cell]:
    """The same cells, with the best and those that tie with it marked. Where all tie, none is the best."""
    scored, better = [each for each in cells if math.isfinite(each.value) and not each.style], measure(metric).better
    best = max(scored, key=lambda each: better * each.value, default=None)
    if best is None or better == NEITHER or (better == HIGHER and best.value == 0):
        return list(cells)
    outcomes = [compare(each, best, metric) for each in cells]
    marked = (each._replace(style="best") if its == TIE else each for each, its in zip(cells, outcomes, strict=True))
    return list(marked if LOSS in outcomes else cells)


def scores_table(scores: Mapping[str, Scores], cases: Sequence[str], metrics: Sequence[str]) -> Table:
    """A row for each case and controller; with one metric, a row for each case and a column a controller."""
    names, metrics = list(scores), [metric for metric in metrics if not is_bound(metric, metrics)]
    by_case = {case: [scores[name].get(case, {}) for name in names] for case in cases}
    units = {metric: Unit.for_scores(chain(*by_case.values()), metric) for metric in metrics}
    headings = [unit.heading(metric) for metric, unit in units.items()]

    def column(case: str, metric: str) -> list[Cell]:
        return mark_best([cell(each, metric, units[metric]) for each in by_case[case]], metric)

    if len(metrics) == 1:
        return Table([*headings, *names], [[Cell(case), *column(case, metrics[0])] for case in cases], metrics=metrics)
    rows = [
        [Cell(case), Cell(name), *cells]
        for case in cases
        for name, *cells in zip(names, *(column(case, metric) for metric in metrics), strict=True)
    ]
    return Table(["case", "controller", *headings], rows, labels=2, metrics=metrics)
