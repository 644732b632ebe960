"""Tables of numbers as people and spreadsheets save them. Every CSV that we read comes through here."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from quadmimic.base.errors import QuadmimicError

MAX_BYTES = 500_000_000
MAX_TITLE_LINES = 50
SEPARATORS = ",;\t|"
MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none", "-"})
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # a spreadsheet's error, such as #DIV/0!, is a value
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def column_name(text: str) -> str:
    return text.strip().lower()


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]
    rows: list[list[str]]
    lines: list[int]  # of each row in the file
    separator: str

    def __contains__(self, name: str) -> bool:
        return column_name(name) in self.names

    def numbers(self, name: str, allow_gaps: bool = False) -> np.ndarray:
        """A column. With `allow_gaps`, an empty cell is NaN and no error."""
        if self.names.count(name := column_name(name)) > 1:
            raise QuadmimicError(f"{self.path} has two columns named {name!r}. Remove or rename one.")
        index = self.names.index(name)
        cells = [row[index] if index < len(row) else "" for row in self.rows]
        try:
            values = np.array(cells, float)
        except ValueError:
            self._refuse_ambiguous_commas(name, cells)
            values = np.array([self._number(name, *pair) for pair in zip(cells, self.lines, strict=True)])
        if not allow_gaps and not np.isfinite(values).all():
            line = self.lines[np.argmin(np.isfinite(values))]
            raise QuadmimicError(f"{self.path}, line {line}: {name} is empty or not finite.")
        return values

    def _number(self, name: str, text: str, line: int) -> float:
        text = text.strip()
        try:
            return np.nan if text.lower() in MISSING else float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            raise QuadmimicError(f"{self.path}, line {line}: {name} is {text!r}, which is not a number.") from None

    def _refuse_ambiguous_commas(self, name: str, cells: list[str]) -> None:
        commas = [text.strip() for text in cells if "," in text]
        both_marks = commas and any("." in text for text in cells)
        if both_marks or (self.separator != ";" and commas and all(map(_THOUSANDS.fullmatch, commas))):
            raise QuadmimicError(
                f"{self.path}: in {name}, the comma of {commas[0]!r} could be a decimal or a thousands mark. "
                "Save the file with one decimal mark and no thousands marks."
            )


def read_table(path: str | Path, expected: Collection[str]) -> Table:
    """Read a CSV whose header is the first line that names the most of the `expected` columns."""
    path = Path(path)
    if not path.is_file():
        raise QuadmimicError(f"{path} does not exist, or is not a file.")
    if path.stat().st_size > MAX_BYTES:
        raise QuadmimicError(f"{path} is over the limit of {MAX_BYTES:,} bytes. Split it.")
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        start, separator, names = _find_header(path, lines, set(map(column_name, expected)))
        numbered = list(_rows(path, lines, start, separator, names))
    except (UnicodeDecodeError, csv.Error) as error:
        raise QuadmimicError(f"{path} is not a UTF-8 CSV file ({error}). Save it as CSV UTF-8.") from None
    if not numbered:
        raise QuadmimicError(f"{path} has a header and no rows.")
    return Table(path, names, [row for _, row in numbered], [line for line, _ in numbered], separator)


def _find_header(path: Path, lines: list[str], expected: set[str]) -> tuple[int, str, list[str]]:
    candidates = [
        (number, separator, [column_name(cell) for cell in _split(line.lstrip("# "), separator)])
        for number, line in enumerate(lines[:MAX_TITLE_LINES])
        for separator in SEPARATORS
    ]
    header = max(candidates, key=lambda candidate: len(expected.intersection(candidate[2])))
    if not expected.intersection(header[2]):
        shortest = sorted(sorted(expected), key=len)[:6]
        raise QuadmimicError(
            f"{path} has no header line that names a column we know, such as {', '.join(shortest)}. "
            "Columns may be separated by commas, semicolons or tabs."
        )
    return header


def _rows(
    path: Path, lines: list[str], start: int, separator: str, names: list[str]
) -> Iterator[tuple[int, list[str]]]:
    width = max(index for index, name in enumerate(names) if name) + 1
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    for row in reader:
        line = start + 1 + reader.line_num
        if not any(map(str.strip, row)) or _COMMENT.match(row[0]):
            continue
        if any(map(str.strip, row[width:])):
            raise QuadmimicError(
                f"{path}, line {line}: there are more values than the header's {width} columns. "
                "If it has decimal commas, separate its columns with semicolons."
            )
        yield line, row


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
