"""Panels of curves, with one colour a controller. The page draws them itself, and `plots` draws them into files."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from quadmimic.evaluation.palette import colours
from quadmimic.evaluation.scenario import Axes, Curve, Curves

SLICES = 150  # of a long curve, each of which keeps its least and greatest point in the page
DIGITS = 4
LOG_FLOOR = 1e-5  # smaller values are drawn at this one on a logarithmic axis


class Line(NamedTuple):
    name: str
    colour: str
    dashed: bool  # as baselines are, so that a student does not hide its teacher
    ticked: bool  # whether the page opens with it shown


class Panel(NamedTuple):
    title: str
    axes: Axes
    target: Curve | None
    curves: dict[str, Curve]  # by the line's name


class Chart(NamedTuple):
    lines: list[Line]
    panels: list[Panel]

    def as_json(self) -> dict[str, Any]:
        """What templates/charts.js reads."""
        panels = [
            {
                "title": panel.title,
                **panel.axes._asdict(),
                "target": panel.target and _curve_as_json(panel.target),
                "curves": [_curve_as_json(panel.curves.get(line.name, (np.empty(0),) * 2)) for line in self.lines],
            }
            for panel in self.panels
        ]
        return {"lines": [line._asdict() for line in self.lines], "panels": panels}


def chart(
    curves: Mapping[str, Curves],
    axes: Sequence[Any],
    baselines: Collection[str] = (),
    targets: Curves | None = None,
    panel_axes: Mapping[str, Axes] | None = None,
    unticked: Collection[str] = (),
) -> Chart:
    """From `curves` by controller, then panel. `axes` are an `Axes`, or just its two labels."""
    targets, panel_axes, panels = targets or {}, panel_axes or {}, []
    for title in dict.fromkeys([*(title for its in curves.values() for title in its), *targets]):
        its_axes = panel_axes.get(title, Axes(*axes))
        floor = LOG_FLOOR if its_axes.log else -np.inf
        drawn = {
            name: (its[title][0], np.maximum(its[title][1], floor)) for name, its in curves.items() if title in its
        }
        panels.append(Panel(title, its_axes, targets.get(title), drawn))
    palette = colours(list(curves), baselines)
    lines = [Line(name, palette[name], name in baselines, name not in unticked) for name, its in curves.items() if its]
    return Chart(lines, panels)


class Trace(NamedTuple):
    """A curve, sorted into what can be drawn and what failed."""

    x: np.ndarray
    y: np.ndarray  # NaN where the line breaks
    failed: bool  # whether the flight ends badly after the last point
    failed_at: np.ndarray  # x of each draw that has no score

    @classmethod
    def of(cls, curve: Curve) -> Trace:
        """A curve of `[steps, drones]` becomes one line, with a break after each drone."""
        x, y = np.broadcast_arrays(*(np.atleast_2d(np.transpose(each)).astype(float) for each in curve))
        failed, failed_at = bool(np.isnan(y[:, -1:]).any()), x[np.isinf(y) & np.isfinite(x)]
        x, y = (np.pad(each, ((0, 0), (0, 1)), constant_values=np.nan).ravel() for each in (x, y))
        y[~np.isfinite(x) | np.isinf(y)] = np.nan
        end = len(np.trim_zeros(~np.isnan(y), "b"))
        return cls(x[:end], y[:end], failed, failed_at)


def _curve_as_json(curve: Curve) -> dict[str, Any]:
    x, y, failed, failed_at = Trace.of(curve)
    if len(x) > 2 * SLICES:
        width = math.ceil(len(y) / SLICES)
        slices = np.pad(y, (0, -len(y) % width), "edge").reshape(-1, width)
        extremes = width * np.arange(len(slices)) + [slices.argmin(axis=1), slices.argmax(axis=1)]
        kept = np.unique(np.append(extremes, [0, len(y) - 1]))
        x, y = x[kept], y[kept]
    return {"x": _rounded(x), "y": _rounded(y), "failed": failed, "failed_at": _rounded(failed_at)}


def _rounded(values: np.ndarray) -> list[float | None]:
    """To `DIGITS` significant figures. JSON has no NaN."""
    scale = 10 ** (DIGITS - 1 - np.floor(np.log10(np.maximum(np.abs(values), 1e-12))))
    return np.where(np.isfinite(values), np.round(values * scale) / scale, np.array(None)).tolist()
