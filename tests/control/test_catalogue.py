"""Naming controllers, and flying users' own."""

from typing import TYPE_CHECKING

import h5py
import numpy as np
import pytest

from quadmimic import DSLPIDControl, GeometricControl, NNControl, QuadmimicError
from quadmimic.control.catalogue import load_controller
from quadmimic.control.geometric.gains import SHIPPED_SCHEDULES, load_schedule, schedule_toml
from quadmimic.control.neural.model import SHIPPED_MODELS
from quadmimic.evaluation.scenario import Rig
from quadmimic.evaluation.scenarios import paths
from quadmimic.physics.airframe import SHIPPED_AIRFRAMES, load_airframe

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from quadmimic.physics.airframe import Airframe


class Wrapped:
    """Names the yaw rate, the acceleration and the jerk. Its annotations are undefined when it runs."""

    def __init__(self, airframe: Airframe, output):
        self.inner, self.output = GeometricControl(airframe, output=output), output

    def reset(self):
        self.inner.reset()

    def computeControlFromState(
        self, dt, state: NDArray, position, rpy, velocity, target_rpy_rates, target_acc, target_jerk
    ):
        targets = (position, rpy, velocity, target_rpy_rates, target_acc, target_jerk)
        return self.inner.computeControlFromState(dt, state, *targets)


class Faulty(DSLPIDControl):
    def computeControl(self, **arguments):
        return {}["gain"]


@pytest.mark.parametrize("output", ["rpm", "rates"])
def test_a_users_controller_gets_the_whole_reference_that_it_names(output):
    airframe = load_airframe("x500")
    theirs, ours = (
        paths.fast_path.run(Rig(load_controller(each, airframe, output=output), airframe, 50, "twin")).scores["saddle"]
        for each in (Wrapped, "geometric")
    )
    assert theirs == pytest.approx(ours, rel=1e-4) and ours["yaw_RMSE"] < 0.11


def test_the_yaw_rate_reaches_a_version_1_model(cf2x):
    scores = paths.fast_path.run(Rig(NNControl("agile"), cf2x, 48, "twin")).scores["saddle"]
    assert np.degrees(scores["yaw_RMSE"]) < 4


def test_an_error_in_a_users_class_is_called_theirs(cf2x):
    with pytest.raises(QuadmimicError, match=r"Your Faulty raised KeyError at .*test_catalogue.py, line \d+"):
        paths.fast_path.run(Rig(load_controller(Faulty), cf2x, 48, "twin"))


def test_a_layer_that_cannot_be_run_is_not_called_damage(tmp_path):
    path = tmp_path / "gru.h5"
    path.write_bytes((SHIPPED_MODELS / "universal.h5").read_bytes())
    with h5py.File(path, "r+") as file:
        file.attrs["model_config"] = np.bytes_(file.attrs["model_config"].replace(b'"LSTM"', b'"GRU"'))
    with pytest.raises(QuadmimicError, match="has a GRU layer") as raised:
        NNControl(path)
    assert "damaged" not in str(raised.value)


def test_geometric_gains_go_there_and_back_and_a_bad_file_is_named(tmp_path):
    path, text = tmp_path / "gains.toml", (SHIPPED_SCHEDULES / "agile.toml").read_text()
    path.write_text(schedule_toml(load_schedule("agile")))
    assert load_controller(path).schedule == pytest.approx(load_schedule("agile"))
    for old, new, message in (
        ("cruise =", "cruse =", "Did you mean 'cruise'"),
        ("[rates]", "[other]", "'other' outside its tables"),
        ("push = [", "push = [-", "positive value"),
    ):
        path.write_text(text.replace(old, new))
        with pytest.raises(QuadmimicError, match=message):
            load_controller(path)


def test_an_unknown_name_gets_a_hint():
    with pytest.raises(QuadmimicError, match="Did you mean 'universal'"):
        load_controller("univresal")


def test_a_file_that_holds_no_gains_does_not_fly_as_the_stock_pid(tmp_path):
    (tmp_path / "empty.toml").write_text("# nothing yet\n")
    with pytest.raises(QuadmimicError, match="holds no gains"):
        load_controller(tmp_path / "empty.toml")
    with pytest.raises(QuadmimicError, match="is an airframe"):
        load_controller(SHIPPED_AIRFRAMES / "x500.toml")


@pytest.mark.parametrize("airframe", ["X500", "mine.toml", "mine.urdf", load_airframe("x2")])
def test_an_airframe_in_the_models_place_is_told_where_it_goes(airframe):
    with pytest.raises(QuadmimicError, match="as airframe="):
        NNControl(airframe)


@pytest.mark.parametrize("make", [NNControl, GeometricControl, DSLPIDControl])
def test_every_controller_takes_an_airframe_and_a_dictionary_of_conventions(make):
    controller = make(airframe="x500", conventions={"quaternion": "wxyz"})
    assert (controller.airframe.name, controller.conventions.quaternion) == ("x500", "wxyz")
    with pytest.raises(QuadmimicError, match="Choose from: rpm, rad/s, throttle"):
        make(conventions={"motor_unit": "pwm"})
