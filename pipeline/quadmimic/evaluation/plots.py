"""Panels of curves as a PNG, with one colour a controller."""

import io
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from quadmimic.evaluation.scenario import Curves

STYLE = {
    "text.parse_math": False,  # names of models are text
    "font.size": 9,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 4),
}
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a")  # mostly Okabe-Ito
BASELINE_COLOURS = ("#b0b0b0", "#000000", "#8c6d31", "#b2182b", "#7b3294", "#4d9221")
WILD = 5.0  # a curve that spans this many times the median may leave its panel


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """In inches. It needs no display, and leaves the user's Matplotlib settings alone."""
    with mpl.rc_context(STYLE):  # type: ignore[arg-type]
        yield Figure((width, height), layout="constrained")


def png(drawn: Figure) -> bytes:
    buffer = io.BytesIO()
    drawn.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()


def panels(
    curves: Mapping[str, Curves], labels: Sequence[str], targets: Curves | None = None, baselines: Collection[str] = ()
) -> bytes:
    """`curves` by controller, then panel. Baselines are thin and dashed."""
    targets = targets or {}
    titles = list(dict.fromkeys([*targets, *(title for its in curves.values() for title in its)]))
    columns = max(1, len(titles) if len(titles) < 4 else 2 if len(titles) == 4 else 4)
    rows = max(1, math.ceil(len(titles) / columns))
    ours, theirs = ([name for name in curves if (name in baselines) == wanted] for wanted in (False, True))
    styles: dict[str, dict] = {
        name: {"color": COLOURS[i % len(COLOURS)], "lw": 1.6, "zorder": 3} for i, name in enumerate(ours)
    }
    styles |= {name: {"color": BASELINE_COLOURS[i % 6], "lw": 1.0, "ls": "--"} for i, name in enumerate(theirs)}

    with figure(11, 0.6 + rows * (3.2 if rows == 1 else 2.4)) as drawn:
        legend = {}
        for index, title in enumerate(titles):
            axes = drawn.add_subplot(rows, columns, index + 1, title=title)
            if title in targets:
                legend["target"] = axes.plot(*targets[title], color="#888888", lw=4, alpha=0.3)[0]
            shown = {name: its[title] for name, its in curves.items() if title in its}
            for name, curve in shown.items():
                legend[name] = axes.plot(*curve, **styles[name])[0]
            _frame_the_tame(axes, list(shown.values()))
        drawn.supxlabel(labels[0], size=10)
        drawn.supylabel(labels[1], size=10)
        drawn.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=7, frameon=False)
        return png(drawn)


def _frame_the_tame(axes: Any, curves: list) -> None:
    """One diverging flight must not flatten the rest."""
    for coordinate, set_limits in enumerate((axes.set_xlim, axes.set_ylim)):
        ranges = np.array([(np.min(each[coordinate]), np.max(each[coordinate])) for each in curves]).reshape(-1, 2)
        ranges = ranges[np.isfinite(ranges).all(axis=1)]
        spans = np.ptp(ranges, axis=1)
        if len(spans) and np.median(spans) > 1e-6 and spans.max() > WILD * np.median(spans):
            tame = ranges[spans <= WILD * np.median(spans)]
            margin = 0.15 * np.ptp(tame)
            set_limits(tame.min() - margin, tame.max() + margin)
