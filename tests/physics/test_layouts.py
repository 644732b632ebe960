"""Airframes of which little more than the layout is known."""

import itertools
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import Conventions, NNControl, QuadmimicError
from quadmimic.evaluation.lineup import make_rigs
from quadmimic.physics import typical
from quadmimic.physics.airframe import Airframe, Airframes, Prior, load_airframe
from quadmimic.physics.allocation import Allocator
from quadmimic.physics.layouts import ARDUPILOT_LAYOUTS, LAYOUTS, ardupilot_layout, px4_layout

HOVER = (0.01, [0, 0, 1], [0, 0, 0, 1], [0, 0, 0], [0, 0, 0], [0, 0, 1])


def partly(airframe, keys):
    return Airframe.from_table({key: getattr(airframe, key) for key in ("rotors", "spins", *keys)})


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_alone_has_the_typical_figures(name):
    airframe = load_airframe(name.upper())
    assert Allocator.of(airframe).authority == pytest.approx(typical.AUTHORITY)
    assert airframe.thrust_to_weight == pytest.approx(typical.THRUST_TO_WEIGHT)
    assert (airframe.motor_lag, airframe.prior) == (typical.MOTOR_LAG, typical.LAYOUT_ALONE)
    assert airframe.assumed == typical.FIGURES
    assert airframe.stated().keys() == {"name", "rotors", "spins"}


def test_rotors_need_no_scale():
    quad = load_airframe("quad_x")
    in_millimetres = Airframe.from_table({"rotors": (np.sign(quad.rotors) * 125).tolist(), "spins": quad.spins})
    assert in_millimetres.is_like(quad)


def test_every_set_of_true_figures_is_kept_and_survives_saving():
    truth = load_airframe("x500")
    for keys in itertools.chain(*(itertools.combinations(typical.FIGURES, count) for count in (1, 2, 9, 10, 11))):
        airframe = partly(truth, keys)
        for key in set(typical.FIGURES) - set(airframe.assumed):
            if key != "motor_lag" or key in keys:
                assert_allclose(getattr(airframe, key), getattr(truth, key), rtol=1e-6, err_msg=f"{key} of {keys}")
        assert not set(keys) & set(airframe.assumed)
        again = Airframe.from_table(airframe.stated())
        assert again.is_like(airframe), keys
        assert (again.assumed, again.prior) == (airframe.assumed, airframe.prior), keys
        assert Airframe.from_table(json.loads(json.dumps(airframe.as_table()))) == airframe


def test_each_key_sharpens_the_prior():
    truth, keys = load_airframe("x500"), ("mass", "arm_length", "hover_throttle", "inertia", "motor_lag", "max_rpm")
    priors = np.array([partly(truth, keys[:count]).prior for count in range(len(keys) + 1)])
    assert (np.diff(priors, axis=0) <= 0).all()
    assert (np.diff(priors.sum(axis=1)) < 0).all()


def test_a_low_hover_throttle_gives_a_thrust_that_drones_have():
    racer = Airframe.of_layout(LAYOUTS["quad_x"], hover_throttle=0.13)
    assert (racer.hover_throttle, racer.thrust_to_weight) == pytest.approx((0.13, typical.MOST_THRUST_TO_WEIGHT))
    assert "thrust_curve" not in racer.stated()
    square = Airframe.of_layout(LAYOUTS["quad_x"], hover_throttle=0.2, thrust_curve=[0, 0, 1])
    assert Airframe.from_table(square.stated()).thrust_to_weight == pytest.approx(25)


def test_a_full_file_assumes_nothing_and_has_no_lag_unless_it_says_so(cf2x):
    assert (cf2x.assumed, cf2x.prior, cf2x.motor_lag) == ((), Prior(), 0)
    assert not cf2x.as_table().keys() & {"assumed", "prior"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"hover_throttle": 50}, "from 0.01 to 0.99"),
        ({"hover_throtle": 0.5}, "Did you mean 'hover_throttle'"),
        ({"hover_throttle": 0.5, "hover_rpm": 7000, "max_rpm": 10000}, "the other keys make it 0.7"),
        ({"spins": [1, -1, 1, -1]}, "singular"),
        ({"prior": {"tilt": -1}}, "tilt must be from 0"),
        ({"mass": 1, "inertia": [1, 1, 1], "rotors": [[90, -90], [-90, 90], [90, 90], [-90, -90]]}, "from -10 to 10"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(QuadmimicError, match=message):
        Airframe.of_layout(LAYOUTS["quad_x"], **keys)


def test_the_layout_alone_of_a_full_airframe():
    alone = load_airframe("x2").layout_alone()
    assert_allclose(np.array(alone.rotors) / alone.arm_length, [[0.6, -0.8], [-0.6, -0.8], [-0.6, 0.8], [0.6, 0.8]])
    assert alone.prior == typical.LAYOUT_ALONE


@pytest.mark.parametrize("name", ["hexa_x", "crazyflie21"])
def test_an_airframe_as_learnt_can_be_saved(name, tmp_path):
    told, doubt = load_airframe(name), Prior(0.02, 0.1, 0.2, 0.15)
    learnt = load_airframe(told.as_learnt(1.2, (0.5, 0.6), 2.0, 0.07, doubt).save(tmp_path / "learnt.toml"))
    assert learnt.thrust_to_weight == pytest.approx(1.2 * told.thrust_to_weight, rel=1e-4)
    assert_allclose(Allocator.of(learnt).authority, np.multiply(told.authority, (0.5, 0.6, 2)), rtol=1e-4)
    assert (learnt.motor_lag, learnt.slowing_lag, learnt.prior) == (0.07, 0.07, doubt)
    assert (learnt.has_rotor_speeds, learnt.thrust_curve) == (told.has_rotor_speeds, told.thrust_curve)


def test_a_batch_has_each_drones_prior(cf2x):
    batch = Airframes.of([cf2x, load_airframe("quad_x")])
    assert_allclose(batch.prior.tilt, [0, typical.LAYOUT_ALONE.tilt])
    assert_allclose(batch.only(1).prior.lag, [typical.LAYOUT_ALONE.lag])


def test_an_airframe_with_no_rotor_speeds_is_commanded_by_throttle():
    unstated = pickle.loads(pickle.dumps(replace(Conventions(), angular_velocity="body")))
    for conventions in (None, unstated):
        throttles, *_ = NNControl(airframe="quad_x", conventions=conventions).computeControl(*HOVER)
        assert_allclose(throttles, load_airframe("quad_x").hover_throttle, rtol=0.2)
    with pytest.raises(QuadmimicError, match="no rotor speeds"):
        NNControl(airframe="quad_x", conventions=Conventions(motor_unit="rpm"))
    with pytest.raises(QuadmimicError, match="no rotor speeds"):
        NNControl(airframe=["quad_x", "x500"])
    with pytest.raises(QuadmimicError, match="needs a mass"):
        NNControl(airframe="quad_x", output="rates", conventions=Conventions(thrust_unit="N"))


def test_simulating_assumed_figures_is_said(caplog):
    make_rigs("geometric", "x500")
    assert not caplog.text
    make_rigs("geometric", "quad_x")
    assert "a typical drone of its layout is simulated" in caplog.text


def test_every_frame_of_ardupilot_can_fly():
    for layout in ARDUPILOT_LAYOUTS.values():
        layout.check()


def test_both_autopilots_parameters_give_the_named_layout():
    # PX4's generic quadrotor: front right, rear left, front left and rear right.
    places = {"PX": (1, -1, 1, -1), "PY": (1, -1, -1, 1), "KM": (0.05, 0.05, -0.05, -0.05)}
    px4 = {f"CA_ROTOR{rotor}_{key}": its[rotor] for key, its in places.items() for rotor in range(4)}
    assert px4_layout({"CA_ROTOR_COUNT": 4, **px4}).order_in(LAYOUTS["quad_x"]) == [0, 1, 2, 3]
    assert ardupilot_layout({"FRAME_CLASS": 1.0, "FRAME_TYPE": 1.0}) == LAYOUTS["quad_x"]
    assert LAYOUTS["quad_x"].order_in(load_airframe("x500").layout) == [0, 2, 3, 1]
