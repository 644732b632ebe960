"""The formats of a figure and the colours of its controllers. Importing this does not load Matplotlib."""

import itertools
from collections.abc import Collection, Sequence
from pathlib import Path

FIGURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#17becf")  # mostly Okabe-Ito
BASELINE_COLOURS = ("#9a9a9a", "#000000", "#8c6d31", "#b2182b", "#7b3294", "#4d9221")


def figure_format(path: str | Path) -> str:
    return Path(path).suffix.lower().removeprefix(".") or "png"


def colours(names: Sequence[str], baselines: Collection[str]) -> dict[str, str]:
    ours, theirs = itertools.cycle(COLOURS), itertools.cycle(BASELINE_COLOURS)
    return {name: next(theirs if name in baselines else ours) for name in names}
