"""One flight as a log or as a plot."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from quadmimic.base import figures
from quadmimic.evaluation.palette import COLOURS, figure_format
from quadmimic.physics.state import REFERENCE_COLUMNS, STATE_COLUMNS, Reference
from quadmimic.simulation.flight import FlightRecord


def log_text(flight: FlightRecord) -> str:
    """A CSV that `quadmimic import` reads."""
    targets = [f"target_{name}" for name in REFERENCE_COLUMNS[: flight.targets.shape[1]]]
    names = ["t", *STATE_COLUMNS, *targets, *(f"rpm_{rotor}" for rotor in range(flight.commands.shape[1]))]
    values = np.column_stack([flight.times, flight.states[..., 0], flight.targets[..., 0], flight.commands[..., 0]])
    np.savetxt(text := io.StringIO(), values, "%.9g", ",", header=",".join(names), comments="")
    return text.getvalue()


def plot_file(flight: FlightRecord, title: str, path: str | Path, commands: str = "motors (rpm)") -> bytes:
    """The path from above and, against time, the errors, height, speed, tilt and motors. It ends at a crash."""
    from quadmimic.evaluation import plots

    if crashed := flight.crashed[0]:
        flight = flight.only(0, int(flight.crash_step[0]) + 1)
    times, state, wanted = flight.times, flight.state, Reference.of(flight.targets.swapaxes(0, 1))
    speed, wanted_speed = (np.linalg.norm(each.velocity, axis=0) for each in (state, wanted))
    panels = {
        "error (m)": (flight.distance, None),
        "yaw error (°)": (np.degrees(flight.errors[:, 3]), None),
        "speed (m/s)": (speed, wanted_speed),
        "tilt (°)": (flight.tilt, None),
        "height (m)": (state.position[2], wanted.position[2]),
        commands: (flight.commands[..., 0], None),
    }
    with figures.figure(12, 6.2) as figure:
        names = list(panels)
        mosaic: Any = [["above", *pair] for pair in zip(names[::2], names[1::2], strict=True)]
        axes = figure.subplot_mosaic(mosaic, width_ratios=(1.5, 1, 1))
        above = axes["above"]
        above.plot(*wanted.position[:2], **plots.TARGET, label="target")
        above.plot(*state.position[:2], color=COLOURS[0], label="flown")
        above.plot(*(each[0] for each in state.position[:2]), "o", color=COLOURS[2], label="start")
        if crashed:
            above.plot(*(each[-1] for each in state.position[:2]), "X", color=COLOURS[1], ms=10, label="crash")
        above.set(title="from above", xlabel="x (m)", ylabel="y (m)")
        above.set_aspect("equal", adjustable="datalim")
        above.legend(frameon=False)
        for name, (flown, target) in panels.items():
            if target is not None:
                axes[name].plot(times, target, **plots.TARGET)
            axes[name].set_prop_cycle(color=COLOURS)
            axes[name].plot(times, flown, lw=1.2)
            axes[name].set(title=name, xlabel="time (s)" if name in names[-2:] else "")
        figure.suptitle(title)
        return figures.saved(figure, figure_format(path))
