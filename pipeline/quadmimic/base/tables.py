"""Tables of numbers as people and spreadsheets save them. Every CSV that we read comes through here.

The file is streamed, and only the wanted columns are kept, at 8 bytes a value.
"""

import csv
import re
from array import array
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from quadmimic.base.errors import QuadmimicError

MAX_BYTES = 500_000_000
MAX_TITLE_LINES = 50
BATCH_ROWS = 500  # so that a batch's text stays in the processor's cache
SEPARATORS = ",;\t|"
MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none", "-"})
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # a spreadsheet's error, such as #DIV/0!, is a value
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_NUMBER = re.compile(r"\s*[+\-−]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*")

Row = tuple[int, list[str]]  # its line in the file, and its cells


def column_name(text: str) -> str:
    return text.strip().lower()


@dataclass
class _Column:
    """Its faults wait until it is asked for, as a wanted name may turn out to hold text that nobody needs."""

    values: array = field(default_factory=lambda: array("d"))
    not_a_number: tuple[int, str] | None = None  # the first, by row
    with_comma: str = ""  # the first
    has_point: bool = False
    commas_could_be_thousands: bool = True

    def extend(self, cells: Sequence[str]) -> None:
        self.has_point = self.has_point or any("." in text for text in cells)
        try:
            self.values.frombytes(np.array(cells, float).tobytes())
        except ValueError:
            for text in map(str.strip, cells):
                self.values.append(self._number(text))

    def _number(self, text: str) -> float:
        if "," in text:
            self.with_comma = self.with_comma or text
            self.commas_could_be_thousands = self.commas_could_be_thousands and bool(_THOUSANDS.fullmatch(text))
        try:
            return np.nan if text.lower() in MISSING else float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            self.not_a_number = self.not_a_number or (len(self.values), text)
            return np.nan


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]  # of every column, wanted or not
    separator: str
    lines: np.ndarray  # of each row in the file
    commented_lines: list[int]  # rows of numbers that a # takes out
    labels: dict[str, list[str]]
    _columns: dict[str, _Column]

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return column_name(name) in self.names

    def numbers(self, name: str, allow_gaps: bool = False) -> np.ndarray:
        """A wanted column. With `allow_gaps`, an empty cell is NaN and no error."""
        if self.names.count(name := column_name(name)) > 1:
            raise QuadmimicError(f"{self.path} has two columns named {name!r}. Remove or rename one.")
        column = self._columns[name]
        if column.with_comma and (column.has_point or (self.separator != ";" and column.commas_could_be_thousands)):
            raise QuadmimicError(
                f"{self.path}: in {name}, the comma of {column.with_comma!r} could be a decimal or a thousands mark. "
                "Save the file with one decimal mark and no thousands marks."
            )
        if column.not_a_number:
            row, text = column.not_a_number
            raise self.fault(row, f"{name} is {text!r}, which is not a number.")
        values = np.array(column.values)
        if not allow_gaps and not np.isfinite(values).all():
            raise self.fault(np.argmin(np.isfinite(values)), f"{name} is empty or not finite.")
        return values

    def fault(self, row: int | np.integer, message: str) -> QuadmimicError:
        return _fault(self.path, self.lines[row], message)


class _Header(NamedTuple):
    names: list[str]
    separator: str
    lines_above_rows: int


def read_table(
    path: str | Path,
    wanted: Collection[str] | Callable[[str], object],
    labels: Collection[str] = (),
    headerless: Mapping[int, Sequence[str]] | None = None,
) -> Table:
    """Read a CSV whose header is the line that names the most `wanted` columns, given as names or as a test of one.

    `labels` are columns to keep as text. `headerless` gives the names for a file with no header, by its width.
    """
    path = Path(path)
    if not path.is_file():
        raise QuadmimicError(f"{path} does not exist, or is not a file.")
    if path.stat().st_size > MAX_BYTES:
        raise QuadmimicError(f"{path} is over the limit of {MAX_BYTES:,} bytes. Split it.")
    is_wanted = wanted if callable(wanted) else set(map(column_name, wanted)).__contains__
    try:
        with path.open(encoding="utf-8-sig") as file:
            top = [line.rstrip("\n") for line in islice(file, MAX_TITLE_LINES + 1)]
            header = _named_header(top, is_wanted) or _assumed_header(path, top, headerless or {}, wanted)
            file.seek(0)
            return _read_body(path, file, header, is_wanted, labels)
    except (UnicodeDecodeError, csv.Error) as error:
        raise QuadmimicError(f"{path} is not a UTF-8 CSV file ({error}). Save it as CSV UTF-8.") from None


def _named_header(top: list[str], is_wanted: Callable[[str], object]) -> _Header | None:
    def merit(header: _Header) -> tuple[int, bool]:
        """A title or a comment may list the columns too, but the header is the line above the numbers."""
        below = _split(_first_filled(top[header.lines_above_rows :]), header.separator)
        return sum(bool(is_wanted(name)) for name in set(header.names)), _count_numbers(below) > 0

    candidates = []
    for number, line in enumerate(top, 1):
        spaced = not set(SEPARATORS) & set(line + _first_filled(top[number:]))
        for separator in SEPARATORS + " " * spaced:
            names = [column_name(cell) for cell in _split(line.lstrip("# "), separator)]
            candidates.append(_Header(names, separator, number))
    best = max(candidates, key=merit, default=None)
    return best if best and merit(best)[0] else None


def _assumed_header(path: Path, top: list[str], headerless: Mapping[int, Sequence[str]], wanted: object) -> _Header:
    rows = (
        (number, separator, cells)
        for number, line in enumerate(top)
        for separator in SEPARATORS + " "
        if _count_numbers(cells := _split(line.rstrip(separator + " "), separator)) >= max(2, len(cells) - 1)
    )
    number, separator, cells = next(rows, (0, ",", []))
    # A line of as many words above the numbers is a header that we do not understand, or a broken row.
    above = ([cell for cell in _split(line.lstrip("# "), separator) if cell] for line in top[:number])
    named = any(len(its) >= len(cells) or 0 < _count_numbers(its) == len(its) for its in above)
    if len(cells) in headerless and not named:
        return _Header(list(headerless[len(cells)]), separator, number)
    known = sorted(sorted(wanted), key=len)[:6] if isinstance(wanted, Collection) else min(headerless.values(), key=len)
    if headerless and cells and not named:
        raise QuadmimicError(
            f"{path} has no header, and its {len(cells)} columns could mean several things. "
            f"Add a first line that names them, such as {', '.join(known)}."
        )
    raise QuadmimicError(
        f"{path} has no header line that names a column we know, such as {', '.join(known)}. "
        "Columns may be separated by commas, semicolons or tabs."
    )


def _read_body(
    path: Path, file: TextIO, header: _Header, is_wanted: Callable[[str], object], labels: Collection[str]
) -> Table:
    columns = {name: _Column() for name in header.names if is_wanted(name)}
    texts: dict[str, list[str]] = {name: [] for name in header.names if name in labels}
    lines = array("q")
    commented: list[int] = []
    rows = _uncommented(path, _records(path, file, header), header, columns.keys(), commented)
    while batch := list(islice(rows, BATCH_ROWS)):
        numbers, cells = zip(*batch, strict=True)
        lines.extend(numbers)
        by_name = dict(zip(header.names, zip(*cells, strict=False), strict=False))
        for name, column in columns.items():
            column.extend(by_name[name])
        for name, kept in texts.items():
            kept.extend(map(str.strip, by_name[name]))
    if not lines:
        raise QuadmimicError(f"{path} has a header and no rows.")
    _refuse_total(path, (numbers[-1], cells[-1]), header.names, columns)
    return Table(path, header.names, header.separator, np.array(lines), commented, texts, columns)


def _records(path: Path, file: TextIO, header: _Header) -> Iterator[Row]:
    """The rows that hold anything, each as wide as the header."""
    above, separator = header.lines_above_rows, header.separator
    width = max(index for index, name in enumerate(header.names) if name) + 1
    reader = csv.reader(islice(file, above, None), delimiter=separator, skipinitialspace=True)
    unclosed = 'a " opens here, and takes in the rows below. Close it or remove it.'
    line = above + 1
    try:
        for row in reader:
            if above + reader.line_num > line and _holds_rows(row, separator):
                raise _fault(path, line, unclosed)
            if len(row) > width and any(map(str.strip, row[width:])) and not _COMMENT.match(row[0]):
                raise _fault(
                    path, line, f"there are more values than the {width} columns. "
                    "If the file has decimal commas, separate its columns with semicolons.",
                )  # fmt: skip
            if any(map(str.strip, row)):
                yield line, row if len(row) >= width else row + [""] * (width - len(row))
            line = above + reader.line_num + 1
    except csv.Error:
        if above + reader.line_num > line:
            raise _fault(path, line, unclosed) from None
        raise


def _uncommented(
    path: Path, rows: Iterator[Row], header: _Header, wanted: Collection[str], commented: list[int]
) -> Iterator[Row]:
    """A # starts a comment, unless it starts every row's label, as in #1, #2."""
    places = [index for index, name in enumerate(header.names) if name in wanted]
    first_marked = first_plain = 0
    for line, row in rows:
        if not _COMMENT.match(row[0]):
            first_plain = first_plain or line
        elif not all(_NUMBER.fullmatch(row[place]) for place in places[1:] or places):
            continue
        elif places[0] == 0:
            commented.append(line)
            continue
        else:
            first_marked = first_marked or line
        if first_marked and first_plain:
            raise _fault(
                path, first_marked, f"this row starts with # and line {first_plain} does not, so it could be a "
                "comment or a label. Remove the row or the #.",
            )  # fmt: skip
        yield line, row


def _refuse_total(path: Path, last: Row, names: list[str], columns: Mapping[str, _Column]) -> None:
    """A spreadsheet's last row may say "Total" or, under a label in any language, hold the sums of those above."""
    line, cells = last
    label = next((text.strip() for name, text in zip(names, cells, strict=False) if name not in columns), "")
    if not label or _NUMBER.fullmatch(label):
        return
    filled = [np.asarray(each.values) for each in columns.values() if np.isfinite(each.values[-1])]
    sums, lasts = [np.nansum(each[:-1]) for each in filled], [each[-1] for each in filled]
    if "total" in label.lower() or (any(lasts) and len(filled[0]) > 2 and np.allclose(sums, lasts, rtol=1e-3)):
        raise _fault(path, line, f"the row {label!r} looks like the total of those above. Remove it, or its label.")


def _holds_rows(row: list[str], separator: str) -> bool:
    """Whether a quoted cell's lines are rows of numbers, and not a note."""
    lines = (line for cell in row if "\n" in cell for line in cell.split("\n"))
    return any(_count_numbers(line.split(separator)) > 1 for line in lines)


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _first_filled(lines: list[str]) -> str:
    return next((line for line in lines if line.strip(SEPARATORS + " ")), "")


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _fault(path: Path, line: int, message: str) -> QuadmimicError:
    return QuadmimicError(f"{path}, line {line}: {message}")
