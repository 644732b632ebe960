"""What programs written for gym-pybullet-drones do with a controller."""

import copy
import importlib
import sys
from enum import Enum
from importlib.resources import files

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from quadmimic import DSLPIDControl, GeometricControl, NNControl, QuadmimicError
from quadmimic.physics.plant import Plant
from quadmimic.physics.state import State
from quadmimic.simulation.flight import Course, fly

DroneModel = Enum("DroneModel", {"CF2X": "cf2x", "CF2P": "cf2p", "RACE": "racer"})  # as upstream's
CONTROLLERS = [DSLPIDControl, NNControl, GeometricControl]
COEFFICIENTS = [f"{term}_COEFF_{loop}" for loop in ("FOR", "TOR") for term in "PID"]
TARGET = np.array([0.02, -0.01, 1.03])


def commands(controller, calls=5):
    """From a reset, while the drone drifts and turns a little."""
    controller.reset()
    state, given = np.array([0, 0, 1, 0, 0, 0, 1] + [0] * 13, float), []
    for call in range(calls):
        state[10:13] = 0.002 * call
        state[3:6] = 1e-4 * call * np.array([1, -2, 3])
        given.append(controller.computeControlFromState(1 / 240, state, TARGET, np.array([0, 0, 0.01]))[0])
    return np.array(given)


@pytest.fixture
def upstream():
    pytest.importorskip("gym_pybullet_drones")
    return lambda module: importlib.import_module(f"gym_pybullet_drones.{module}")


@pytest.mark.parametrize("Control", CONTROLLERS)
def test_upstreams_constructor_and_attributes(Control, hover):
    for controller in (Control(DroneModel.CF2P, 9.81), Control(drone_model=DroneModel.CF2P, g=9.81)):
        assert controller.DRONE_MODEL == DroneModel.CF2P != Control(DroneModel.CF2X).DRONE_MODEL
        assert controller.DRONE_MODEL in [DroneModel.CF2X, DroneModel.CF2P]
        assert pytest.approx((0.027 * 9.81, 3.16e-10, 7.94e-12)) == (controller.GRAVITY, controller.KF, controller.KM)
        rpm, _, _ = controller.computeControlFromState(control_timestep=1 / 48, state=hover, target_pos=hover[:3])
        assert controller.KF * np.square(rpm).sum() == pytest.approx(controller.GRAVITY, rel=1e-4)
        assert controller.control_counter == 1


@pytest.mark.parametrize("name", COEFFICIENTS)
def test_every_way_to_change_a_coefficient_acts_alike(name):
    assigned, in_place, by_method = (DSLPIDControl() for _ in range(3))
    stock, new = commands(assigned), 2 * getattr(assigned, name) + 1
    setattr(assigned, name, new.tolist())
    getattr(in_place, name)[:] = new
    argument = f"{name[0].lower()}_coeff_{'pos' if name.endswith('FOR') else 'att'}"
    by_method.setPIDCoefficients(**{argument: new})
    assert np.abs(commands(assigned) - stock).max() > 1e-3
    for other in (in_place, by_method, copy.deepcopy(in_place)):
        assert_allclose(commands(other), commands(assigned), rtol=1e-12)
    assert_allclose(commands(DSLPIDControl(gains=in_place.tuning)), commands(assigned), rtol=1e-12)
    assert_array_equal(commands(DSLPIDControl()), stock)


def test_coefficients_that_were_put_aside_can_be_put_back():
    controller = DSLPIDControl()
    stock, saved = commands(controller), controller.P_COEFF_FOR
    controller.P_COEFF_FOR = 2 * saved
    assert np.abs(commands(controller) - stock).max() > 1
    controller.P_COEFF_FOR = saved
    assert_allclose(commands(controller), stock, rtol=1e-12)


def test_a_change_in_flight_keeps_the_integrals(hover):
    steady, changed = DSLPIDControl(), DSLPIDControl()
    for call in range(50):
        changed.D_COEFF_FOR[2] = 0.5 + call  # which a drone at rest does not feel
        ours, theirs = (each.computeControlFromState(1 / 48, hover, TARGET)[0] for each in (steady, changed))
        assert_allclose(ours, theirs, rtol=1e-12)


def test_what_cannot_be_honoured_is_refused(hover):
    controller = DSLPIDControl()
    with pytest.raises(QuadmimicError, match="P_COEFF_FOR must be three numbers"):
        controller.P_COEFF_FOR = [1, 2]
    for name in ("MAX_PWM", "MIXER_MATRIX", "integral_pos_e"):
        with pytest.raises(QuadmimicError, match=f"{name} cannot be set"):
            setattr(controller, name, 0)
    with pytest.raises(QuadmimicError, match="Override computeControl"):
        type("Mine", (DSLPIDControl,), {"_dslPIDAttitudeControl": lambda *_: np.zeros(4)})
    controller.I_COEFF_TOR[0] = np.nan
    with pytest.raises(QuadmimicError, match="finite"):
        controller.computeControlFromState(1 / 48, hover, TARGET)


@pytest.mark.parametrize("Control", CONTROLLERS)
def test_a_subclass_is_called_as_upstream_calls_it_and_flown_as_itself(Control, cf2x):
    class Higher(Control):
        def reset(self):
            super().reset()
            self.weight = 1 * self.GRAVITY

        def computeControl(self, control_timestep, cur_pos, cur_quat, cur_vel, cur_ang_vel, target_pos, **targets):
            assert all(type(each) is np.ndarray for each in (cur_pos, target_pos, *targets.values()))
            assert set(targets) == {"target_rpy", "target_vel", "target_rpy_rates"}
            raised = target_pos + np.array([0, 0, 0.2])
            return super().computeControl(control_timestep, cur_pos, cur_quat, cur_vel, cur_ang_vel, raised, **targets)

    controller = Higher(drone_model=DroneModel.CF2X)
    assert controller.weight == pytest.approx(0.027 * 9.8)
    start, target = np.c_[list(State((0, 0, 1.0)).flat())], np.c_[[0, 0, 1.0, 0, 0, 0, 0]]
    record = fly(controller, Course(Plant(cf2x), 48, start, np.tile(target, (120, 1, 1))), "twin")
    assert record.states[-1, 2, 0] == pytest.approx(1.2, abs=0.01)


def test_changed_coefficients_give_upstreams_commands(upstream):
    model = upstream("utils.enums").DroneModel.CF2P
    pair = [Control(model, g=9.81) for Control in (DSLPIDControl, upstream("control.DSLPIDControl").DSLPIDControl)]
    for each in pair:
        each.setPIDCoefficients(p_coeff_pos=np.array([0.5, 0.6, 1.0]), d_coeff_att=np.array([1e4, 1e4, 8e3]))
        each.I_COEFF_FOR[2] = 3.0
        each.P_COEFF_TOR = 0.5 * each.P_COEFF_TOR
        each.GRAVITY *= 1.1
    assert_allclose(*map(commands, pair), atol=0.01)
    for name in ("MIXER_MATRIX", "PWM2RPM_SCALE", "PWM2RPM_CONST", "MIN_PWM", "MAX_PWM", "KF", "KM", *COEFFICIENTS):
        assert_allclose(*(getattr(each, name) for each in pair))


@pytest.mark.parametrize("example", ["pid", "downwash", "pid_velocity"])
def test_upstreams_examples_track_no_worse_with_ours_in_its_place(upstream, example, monkeypatch, tmp_path):
    script, errors = upstream(f"examples.{example}"), {}
    home = sys.modules["gym_pybullet_drones.envs.VelocityAviary"] if example == "pid_velocity" else script

    def log(self, drone, timestamp, state, control):
        direction = control[:3] / (np.linalg.norm(control[:3]) or 1)
        error = state[10:13] - 0.25 * control[3] * direction if home is not script else state[:3] - control[:3]
        errors.setdefault(home.DSLPIDControl, []).append(error @ error)

    monkeypatch.setattr(script.Logger, "log", log)
    for method in ("save", "save_as_csv"):
        monkeypatch.setattr(script.Logger, method, lambda *_: None)
    theirs = home.DSLPIDControl
    for Control in (theirs, DSLPIDControl, NNControl):
        monkeypatch.setattr(home, "DSLPIDControl", Control)
        script.run(gui=False, plot=False, duration_sec=2, output_folder=str(tmp_path))
    assert np.mean(errors[DSLPIDControl]) == pytest.approx(np.mean(errors[theirs]), rel=0.15)
    assert np.mean(errors[NNControl]) < np.mean(errors[theirs])


@pytest.mark.parametrize("Control", [NNControl, GeometricControl])
@pytest.mark.parametrize("name", ["CF2P", "RACE"])
def test_upstreams_drones_fly_by_their_enum_and_their_urdf(upstream, Control, name):
    model = upstream("utils.enums").DroneModel[name]
    urdf = str(files("gym_pybullet_drones") / "assets" / f"{model.value}.urdf")
    with upstream("envs.CtrlAviary").CtrlAviary(model, ctrl_freq=48) as aviary:
        for controller in (Control(drone_model=model), Control(airframe=urdf)):
            assert model == controller.DRONE_MODEL
            seen, _ = aviary.reset()
            for _ in range(4 * 48):
                rpm, error, yaw_error = controller.computeControlFromState(1 / 48, seen[0], [0.5, 0, 1], [0, 0, 1])
                seen, *_ = aviary.step(rpm[None])
            assert np.linalg.norm([*error, yaw_error]) < 0.02
