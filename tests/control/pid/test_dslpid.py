from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import DSLPIDControl
from quadmimic.control.pid.smooth_teacher import SmoothTeacher
from quadmimic.control.tracking import ErrorLimits
from quadmimic.evaluation.scenario import Rig
from quadmimic.evaluation.scenarios import steps
from quadmimic.physics.airframe import load_airframe


def commands(flight):
    controller, dt = DSLPIDControl(flight["airframe"]), 1 / flight["control_hz"]
    rows = zip(flight["state"], flight["target"], strict=True)
    return np.array(
        [controller.computeControlFromState(dt, s, t[:, :3], t[:, 3:4] * [0, 0, 1], t[:, 4:])[0] for s, t in rows]
    )


@pytest.mark.parametrize("name", ["steps_48", "steps_240", "steps_cf2p", "downwash", "all_effects", "take_off"])
def test_commands_are_upstreams(recordings, name):
    assert_allclose(commands(recordings[name]), recordings[name]["rpm"], atol=1e-6, rtol=0)


def test_only_the_kicks_at_the_start_and_at_pi_differ(recordings):
    flight = recordings["yaw_through_pi"]
    differing = np.flatnonzero(np.abs(commands(flight) - flight["rpm"]).max(axis=(1, 2)) > 1e-6)
    crossings = np.flatnonzero(np.abs(np.diff(flight["state"][:, 0, 9], prepend=0)) > 2)
    assert len(differing) > 0 and set(differing) <= set(crossings)


def test_the_smooth_teacher_flies_at_48_hz_as_dslpid_does_at_240(cf2x):
    scores = steps.step.run(Rig(SmoothTeacher(cf2x, 48, ErrorLimits()), cf2x, 48, "twin")).scores
    assert [scores[axis]["Ts"] for axis in ("x", "z", "yaw")] == pytest.approx([10.40, 1.221, 0.392], rel=0.03)
    assert scores["x"]["Q"] < 8


@pytest.mark.parametrize(("name", "lag"), [("x2", 0.0), ("octocopter", 0.03), ("racer", 0.03), ("cf2x", 0.065)])
def test_scaled_gains_fly_other_airframes_without_chatter(name, lag):
    airframe = replace(load_airframe(name), motor_lag=lag)
    rig = Rig(DSLPIDControl(airframe), airframe, 100, "twin")
    flights = steps.fly_steps(rig, range(4), np.full(4, 0.2), np.zeros(4), 1.0, 6.0)
    assert np.abs(flights.errors[-100:]).max() < 0.02
    assert np.abs(flights.commands[-100:] / airframe.hover_rpm - 1).max() < 0.002
