"""A chart as a figure for a paper, with every controller shown."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from quadmimic.base.figures import figure, saved
from quadmimic.evaluation.charts import Chart, Panel, Trace

TARGET: dict[str, Any] = {"color": "#888888", "lw": 4, "alpha": 0.3}
DASHED: dict[str, Any] = {"lw": 1.1, "ls": "--", "zorder": 3}
FAILURE: dict[str, Any] = {"marker": "x", "ls": "", "ms": 5, "clip_on": False, "scalex": False, "scaley": False}
WIDTH, MOST_COLUMNS = 12.0, 4  # inches, and panels
CHARACTER_WIDTH, LEGEND_LINE, ROW_HEIGHT = 0.075, 0.22, 2.6  # inches


def draw(chart: Chart, formats: Sequence[str]) -> dict[str, bytes]:
    """The figure's file in each format."""
    count = len(chart.panels)
    columns = count if count <= MOST_COLUMNS else 3 if count in (5, 6, 9) else MOST_COLUMNS
    rows = math.ceil(count / columns)
    styles = {line.name: {"color": line.colour, **(DASHED if line.dashed else {"lw": 1.8})} for line in chart.lines}
    legend = [(name, Line2D([], [], **style)) for name, style in styles.items()]
    legend += [("target", Line2D([], [], **TARGET))] * any(panel.target for panel in chart.panels)
    legend += [("crashed or lost", Line2D([], [], color="black", marker="x", ls=""))]
    names, handles = zip(*legend, strict=True)
    across = max(1, int(WIDTH / (0.7 + CHARACTER_WIDTH * max(map(len, names)))))
    top = 0.4 + LEGEND_LINE * math.ceil(len(legend) / across)
    height = top + ROW_HEIGHT * rows

    # The margins are set by hand, because a layout engine draws every figure twice.
    with figure(WIDTH, height, layout="none") as drawn:
        drawn.subplots_adjust(0.07, 0.5 / height, 0.99, 1 - top / height, wspace=0.36, hspace=0.48)
        for index, panel in enumerate(chart.panels, start=1):
            _draw_panel(drawn.add_subplot(rows, columns, index), panel, styles)
        drawn.legend(handles, names, loc="upper center", ncols=across, frameon=False)
        return {format: saved(drawn, format) for format in formats}


def _draw_panel(axes: Any, panel: Panel, styles: Mapping[str, Mapping[str, Any]]) -> None:
    axes.set_title(panel.title, size=10, y=1.0)  # giving y saves measuring the room for it
    axes.set(xlabel=panel.axes.x_label, ylabel=panel.axes.y_label)
    axes.locator_params(nbins=5)
    if panel.axes.log:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    if panel.axes.equal:
        axes.set_aspect("equal", adjustable="datalim")
    if panel.target:
        axes.plot(*panel.target, **TARGET)
    traces = {name: Trace.of(curve) for name, curve in panel.curves.items()}
    all_failed = all(trace.failed for trace in traces.values())
    for name, trace in traces.items():
        # A line that is added as a plain artist does not move the limits.
        add = axes.add_artist if trace.failed and not all_failed else axes.add_line
        add(
            Line2D(
                trace.x, trace.y, alpha=0.45 if trace.failed else 1.0, marker="." * (len(trace.x) == 1), **styles[name]
            )
        )
        axes.update_datalim([(x, 1.0) for x in trace.failed_at], updatey=False)
    axes.autoscale()
    axes.apply_aspect()
    for name, trace in traces.items():
        if trace.failed:
            end = np.clip(trace.x[-1:], *axes.get_xlim()), np.clip(trace.y[-1:], *axes.get_ylim())
            axes.plot(*end, color=styles[name]["color"], **FAILURE)
    if failed := [(styles[name]["color"], trace.failed_at) for name, trace in traces.items() if len(trace.failed_at)]:
        _draw_failed_draws(axes, failed)


def _draw_failed_draws(axes: Any, rows: Sequence[tuple[str, np.ndarray]]) -> None:
    """In a band above the curves, which has no ticks, so that a cross is not read as a value."""
    (low, high), row_height = axes.get_ylim(), min(0.05, 0.4 / len(rows))
    edge = 1 - row_height * (len(rows) + 0.5)  # of the band, as a share of the panel's height
    axes.set_yticks([tick for tick in axes.get_yticks() if low <= tick <= high])
    axes.set_ylim(low, high)
    axes.set_ylim(low, (axes.transAxes + axes.transData.inverted()).transform((0, 1 / edge))[1])
    axes.add_artist(Rectangle((0, edge), 1, 1 - edge, transform=axes.transAxes, color="#eeeeee"))
    axes.text(-0.02, (1 + edge) / 2, "failed", transform=axes.transAxes, ha="right", va="center")
    for row, (colour, x) in enumerate(rows):
        height = np.full(len(x), 1 - row_height * (row + 0.75))
        axes.plot(x, height, color=colour, transform=axes.get_xaxis_transform(), **FAILURE)
