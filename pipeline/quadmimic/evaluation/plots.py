"""Panels of curves, with one colour a controller."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from quadmimic.base.figures import figure, saved
from quadmimic.evaluation.palette import colours
from quadmimic.evaluation.scenario import Curves

TARGET: dict[str, Any] = {"color": "#888888", "lw": 4, "alpha": 0.3}
BASELINE = {"lw": 1.1, "ls": "--", "zorder": 3}  # on top, or a good student would hide its teacher
WILD = 5.0  # a curve that spans this many times the median may leave its panel
WIDTH, MOST_COLUMNS = 12.0, 4  # inches, and panels
CHARACTER_WIDTH, LEGEND_LINE = 0.075, 0.22  # inches


def panels(curves: Mapping[str, Curves], labels: Sequence[str], baselines: Collection[str] = ()) -> bytes:
    """An SVG of `curves` by controller, then panel."""
    return panels_as(["svg"], curves, labels, {}, baselines)["svg"]


def panels_as(
    formats: Sequence[str],
    curves: Mapping[str, Curves],
    labels: Sequence[str],
    targets: Curves,
    baselines: Collection[str],
) -> dict[str, bytes]:
    """By format. Baselines are dashed. In an SVG, the ids of the n-th controller's parts start with `line-n-`."""
    titles = list(dict.fromkeys([*targets, *(title for its in curves.values() for title in its)]))
    columns = max(1, len(titles) if len(titles) <= MOST_COLUMNS else 3 if len(titles) in (5, 6, 9) else MOST_COLUMNS)
    rows = max(1, math.ceil(len(titles) / columns))
    styles: dict[str, dict[str, Any]] = {
        name: {"color": colour, **(BASELINE if name in baselines else {"lw": 1.8})}
        for name, colour in colours(list(curves), baselines).items()
    }
    across = max(1, int(WIDTH / (0.7 + CHARACTER_WIDTH * max(map(len, ["target", *curves])))))
    top = 0.4 + LEGEND_LINE * math.ceil((len(curves) + 1) / across)
    height = top + 0.55 + (2.6 if rows == 1 else 2.1 * rows)

    # Margins by hand: a layout engine draws every figure twice.
    with figure(WIDTH, height, layout="none") as drawn:
        drawn.subplots_adjust(0.07, 0.55 / height, 0.99, 1 - top / height, wspace=0.3, hspace=0.42)
        for panel, title in enumerate(titles):
            axes = drawn.add_subplot(rows, columns, panel + 1)
            axes.set_title(title, size=10, y=1.0)  # with y given, it is not measured for room
            axes.locator_params(nbins=5 if columns > 1 else 10)
            if title in targets:
                axes.plot(*targets[title], **TARGET)
            for index, (name, its) in enumerate(curves.items()):
                if title in its:
                    axes.plot(*its[title], **styles[name], gid=f"line-{index}-{panel}")
            _frame_the_tame(axes, [its[title] for its in curves.values() if title in its])
        drawn.supxlabel(labels[0], size=10, y=0.05 / height)
        drawn.supylabel(labels[1], size=10, x=0.004)
        entries = [*styles.items(), *[("target", TARGET)] * bool(targets)]
        legend = drawn.legend(
            [Line2D([], [], **style) for _, style in entries], [name for name, _ in entries],
            loc="upper center", ncols=across, frameon=False,
        )  # fmt: skip
        for index, (line, text) in enumerate(zip(legend.get_lines()[: len(curves)], legend.get_texts(), strict=False)):
            line.set_gid(f"line-{index}-key")
            text.set_gid(f"line-{index}-name")
        return {format: saved(drawn, format) for format in formats}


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
