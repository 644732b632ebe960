"""Stored models fly on today's law, and must fly no worse than in the release that stored them.

`pinned_flights.json` holds what `measures` gave on that release's code. Never make it again.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from quadmimic import GeometricControl, NNControl
from quadmimic.evaluation.scenario import Rig
from quadmimic.maths import FLOATS
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.rotations import from_euler
from quadmimic.simulation.flight import resting_at

DATA = Path(__file__).parents[2] / "data"
RATE, SECONDS, HEIGHT = 100, 6.0, 10.0  # Hz, s and m
CASES = ("upset", "upside_down", "far_step", "dive", "ground", "late_position")
CONTROLLERS = (
    "universal cf2x rpm", "universal x500 rpm", "universal firefly rates", "robust cf2x rpm",
    "geometric x500 rpm", "geometric cf2x rates",
)  # fmt: skip
# A measure may exceed its pin by this share of it, plus the margin in its own unit.
TOLERANCE, MARGINS = 0.05, {"error_m": 0.001, "peak_tilt_deg": 1.0, "height_loss_m": 0.01}
# The pinned release waited on the ground at nearly a hover's thrust. A drone now idles there, so it must spin up first.
WIDER_TOLERANCES = {("ground", "error_m"): 0.25}


def fly(name):
    """One drone for each of `CASES`."""
    kind, airframe, output = name.split()
    airframe = load_airframe(airframe)
    if kind == "geometric":
        controller = GeometricControl(airframe, output=output, gains=DATA / "geometric_v2.toml")
    else:
        controller = NNControl(DATA / f"{kind}_v2.h5", airframe=airframe, output=output)
    rig = Rig(controller, airframe, RATE, "twin")
    targets, times = rig.hold(SECONDS, np.zeros(len(CASES)), 0.0, HEIGHT, 0.0), rig.times(SECONDS)
    start, ages = resting_at(*targets[0, :4]), np.zeros(len(CASES))
    upset, upside_down, far_step, dive, ground, late = range(len(CASES))

    start[3:, upset] = (*from_euler(FLOATS, 2.0, 0.4, 1.0), 5.0, -4.0, -1.0, 6.0, -5.0, 3.0)
    start[3:7, upside_down] = (1.0, 0.0, 0.0, 0.0)
    targets[:, :4, far_step] = (12.0, -8.0, HEIGHT + 3.0, 3.0)
    targets[:, 2, dive] = 2.0
    # It waits on the ground under a target that lies below it, and then takes off.
    start[2, ground] = airframe.body_height / 2
    targets[:, 2, ground] = np.where(times < 2.0, -0.1, 1.0)
    # It flies a circle of 1 m at 2 m/s, with a position that is 40 ms old.
    cos, sin = np.cos(2 * times), np.sin(2 * times)
    targets[:, [0, 1, 4, 5], late] = np.transpose([sin, 1 - cos, 2 * cos, 2 * sin])
    start[7, late], ages[late] = 2.0, 0.04
    return rig.fly(targets, start, position_age=ages)


def measures(flights):
    """For each case: the RMS distance from the target, the peak tilt, and the fall below both start and target."""
    heights = flights.states[:, 2]
    floor = np.minimum(heights[0], flights.targets[-1, 2])
    columns = (np.sqrt(np.mean(flights.distance**2, axis=0)), flights.tilt.max(axis=0), floor - heights.min(axis=0))
    return {case: dict(zip(MARGINS, row, strict=True)) for case, *row in zip(CASES, *columns, strict=True)}


def bound(pin, case, measure):
    return pin * (1 + WIDER_TOLERANCES.get((case, measure), TOLERANCE)) + MARGINS[measure]


@pytest.mark.parametrize("name", CONTROLLERS)
def test_a_stored_model_flies_no_worse_than_it_did(name):
    pinned, flights = json.loads((DATA / "pinned_flights.json").read_text())[name], fly(name)
    assert not flights.crashed.any()
    worse = {
        (case, measure): (pinned[case][measure], value)
        for case, values in measures(flights).items()
        for measure, value in values.items()
        if not value <= bound(pinned[case][measure], case, measure)
    }
    assert not worse
