"""The link on the twin over real MAVLink, and on each real autopilot's simulator that a variable names."""

import math
import subprocess
import sys

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from rig import Rig
from twin_autopilot import HOVER_THRUST, TwinAutopilot

from quadmimic import NNControl, QuadmimicError, Route
from quadmimic.links import HandedBack, Link
from quadmimic.links.flight import LOG_COLUMNS
from quadmimic.maths import FLOATS
from quadmimic.physics.rotations import frame, heading
from quadmimic.physics.state import Reference, ThrustAndRates

TIMEOUTS = {"px4": ("COM_OF_LOSS_T", 1.0), "arducopter": ("GUID_TIMEOUT", 3.0)}


@pytest.fixture
def link(rig):
    """In a hover, under the autopilot."""
    with Link(rig.address, set_parameters=True) as link:
        link.take_off(2.0)
        yield link


def fly_east(link, metres, **options):
    x, y, z = (state := link.state).position
    controller = NNControl(airframe=link.airframe, output="rates")
    link.fly(
        controller,
        Route([[x, y, z], [x + metres, y, z]], link.limits, yaw=heading(FLOATS, frame(state.quaternion)), **options),
    )


def errors(link):
    target = LOG_COLUMNS.index("target_x")
    return np.linalg.norm(link.log[:, 1:4] - link.log[:, target : target + 3], axis=1)


def assert_comes_to_rest(rig, mode="hold"):
    rig.run(6)
    assert rig.autopilot.mode == mode and rig.autopilot.speed < 0.4 and rig.autopilot.position[2] > 1
    assert rig.most_tilt < 35


def test_takes_off_flies_and_lands_through_lost_late_and_repeated_packets(rig):
    rig.lost = rig.late = rig.repeated = 0.05
    name, stock = TIMEOUTS[rig.autopilot.kind]
    with Link(rig.address, set_parameters=True) as link:
        assert rig.autopilot.parameter(name) == pytest.approx(0.2) and not rig.autopilot.armed
        link.take_off(2.0)
        fly_east(link, 3.0)
        link.land()
    rig.run(0.5)
    assert rig.autopilot.position == pytest.approx([0, -3, 0], abs=rig.autopilot.accuracy)  # north, west and up
    assert errors(link).max() < 0.5 and rig.most_tilt < 25
    assert not rig.autopilot.armed and rig.autopilot.parameter(name) == stock


def test_stock_settings_are_refused_with_the_lines_to_set(rig):
    name, stock = TIMEOUTS[rig.autopilot.kind]
    with pytest.raises(QuadmimicError, match=f"param set {name} 0.2 ") as refusal:
        Link(rig.address)
    assert ("param set GUID_OPTIONS 8" in str(refusal.value)) == (rig.autopilot.kind == "arducopter")
    assert rig.autopilot.parameter(name) == stock and not rig.autopilot.armed


def test_flies_with_40_ms_more_latency(rig):
    rig.latency = 0.04
    with Link(rig.address, set_parameters=True) as link:
        link.take_off(2.0)
        fly_east(link, 3.0)
    assert 0.04 <= np.median(link.log[:, -1]) < 0.07
    assert errors(link).max() < 0.6 and rig.most_tilt < 25


def test_hands_back_when_the_latency_grows_by_100_ms(rig, link):
    rig.at_speed(1.8, lambda: setattr(rig, "latency", 0.1))
    with pytest.raises(HandedBack, match="latency rose"):
        fly_east(link, 30.0)
    assert_comes_to_rest(rig)


def test_the_drone_stops_by_itself_when_the_companion_dies_at_speed(rig, link):
    def die():
        rig.is_cut = True
        assert_comes_to_rest(rig)
        rig.is_cut = False

    rig.at_speed(1.8, die)
    with pytest.raises(HandedBack, match=r"stopped arriving|failsafe changed"):
        fly_east(link, 30.0)


def test_hands_back_when_the_position_stops_arriving(rig, link):
    rig.at_speed(1.8, lambda: rig.blocked.add(mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED))
    with pytest.raises(HandedBack, match=r"stopped arriving|failsafe changed"):
        fly_east(link, 30.0)
    assert_comes_to_rest(rig)


def test_stops_for_good_when_the_pilot_changes_the_mode(rig, link):
    rig.at_speed(1.8, lambda: rig.autopilot.set_mode("hold"))
    with pytest.raises(HandedBack, match="pilot"):
        fly_east(link, 30.0)
    rig.autopilot.set_mode("land")
    for again in (link.take_over, link.read, link.land):
        with pytest.raises(HandedBack, match="pilot"):
            again()
    link.close()
    rig.run(0.5)
    assert rig.autopilot.mode == "land"


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_exception_in_a_users_own_loop_hands_back(twin_rig, error):
    twin_rig.autopilot.hover_at(2.0)
    with pytest.raises(error), Link(twin_rig.address, set_parameters=True) as link:
        target = Reference(link.take_over().position)
        while link.read().time < 1:
            link.send(ThrustAndRates(9.8, (0.3, 0.0, 0.0)), target)
        raise error
    name, stock = TIMEOUTS[twin_rig.autopilot.kind]
    assert twin_rig.autopilot.mode == "hold" and twin_rig.autopilot.parameter(name) == stock
    assert_comes_to_rest(twin_rig)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (ThrustAndRates(9.8, (1.0, 0.0, 0.0)), "tilting"),
        (ThrustAndRates(11.0, (0.0, 0.0, 0.0)), "strayed"),
        (ThrustAndRates(math.nan, (0.0, 0.0, 0.0)), "not finite"),
    ],
)
def test_a_bad_controller_is_handed_back(twin_rig, command, reason):
    twin_rig.autopilot.hover_at(3.0)
    with Link(twin_rig.address, set_parameters=True) as link, pytest.raises(HandedBack, match=reason):
        target = Reference(link.take_over().position)
        while link.read().time < 5:
            link.send(command, target)
    assert_comes_to_rest(twin_rig)


def test_takes_over_in_a_wind_without_a_bump(twin_rig):
    twin_rig.autopilot.hover_at(2.0)
    twin_rig.autopilot.wind = 1.0 * twin_rig.autopilot.plant.mass
    twin_rig.run(5)
    twin_rig.most_tilt = 0.0
    with Link(twin_rig.address, set_parameters=True) as link:
        fly_east(link, 0.0, holds=1.5)
    assert link.hover_thrust == pytest.approx(HOVER_THRUST, abs=0.01)
    assert link.log[0, 3] == pytest.approx(twin_rig.autopilot.position[2], abs=0.15)  # above its home
    assert errors(link).max() < 0.15 and twin_rig.most_tilt < 12


def test_hands_back_when_the_estimator_fails(twin_rig):
    twin_rig.autopilot.hover_at(2.0)
    with Link(twin_rig.address, set_parameters=True) as link, pytest.raises(HandedBack, match="estimator"):
        twin_rig.at_speed(1.0, lambda: setattr(twin_rig.autopilot, "estimator_flags", mavlink.ESTIMATOR_ATTITUDE))
        fly_east(link, 10.0)


def test_takes_over_only_from_a_hover(twin_rig):
    with Link(twin_rig.address, set_parameters=True) as link:
        with pytest.raises(QuadmimicError, match="on the ground"):
            link.take_over()
        twin_rig.autopilot.hover_at(100.0)
        twin_rig.autopilot.set_mode("land")
        twin_rig.run(0.2)
        link.connection.until(lambda: link.vehicle.is_armed and not link.vehicle.is_on_ground, 1)
        with pytest.raises(QuadmimicError, match=r"only from a hover.*is in Land"):
            link.take_over()
    assert twin_rig.autopilot.mode == "land"


@pytest.mark.parametrize(
    ("fault", "refusal"),
    [
        (lambda rig: setattr(rig, "latency", 0.1), "latency is 100 ms"),
        (lambda rig: setattr(rig, "lost", 0.6), "state arrives at|did not answer"),
        (lambda rig: setattr(rig.autopilot, "estimator_flags", 1), "estimator is not ready"),
        (lambda rig: rig.blocked.add(mavlink.MAVLINK_MSG_ID_HEARTBEAT), "No autopilot was heard"),
    ],
)
def test_a_link_that_is_not_fit_to_fly_is_refused(fault, refusal, monkeypatch):
    monkeypatch.setattr("quadmimic.links.preflight.ESTIMATOR_TIMEOUT", 2.0)
    with Rig(TwinAutopilot("px4")) as rig, pytest.raises(QuadmimicError, match=refusal):
        fault(rig)
        Link(rig.address, set_parameters=True)
    assert rig.autopilot.parameter("COM_OF_LOSS_T") == 1.0


@pytest.mark.parametrize("transport", ["tcp", "serial"])
def test_other_transports(transport):
    with Rig(TwinAutopilot("arducopter"), transport) as rig, Link(rig.address, set_parameters=True) as link:
        link.take_off(1.0)
        fly_east(link, 1.0)
    assert rig.autopilot.position == pytest.approx([0, -1, 1], abs=0.35)


@pytest.mark.parametrize("names", [("ATC_ACC_R_MAX", 1), ("ATC_ACCEL_R_MAX", 100)])
def test_arducopters_slew_limit_is_read_under_either_name(names):
    (name, unit), autopilot = names, TwinAutopilot("arducopter")
    del autopilot.parameters["ATC_ACC_R_MAX"]
    autopilot.parameters |= {name: 500.0 * unit, "FRAME_CLASS": 2}
    with Rig(autopilot) as rig, Link(rig.address, set_parameters=True) as link:
        assert np.degrees(link.setup.slew_limits) == pytest.approx([500, 1100, 270])
        assert math.degrees(link.airframe.authority[0]) == pytest.approx(500) and len(link.airframe.rotors) == 6


@pytest.mark.parametrize("address", ["flight.tlog", "14540", "udpin:127.0.0.1", "udpin:127.0.0.1:99999"])
def test_a_mistaken_address_is_named(address):
    with pytest.raises(QuadmimicError, match=address):
        Link(address)


def test_the_link_needs_only_the_light_install_and_pymavlink():
    heavy = ["scipy", "pandas", "matplotlib", "pybullet", "tensorflow", "jinja2"]
    program = f"import sys; sys.modules.update(dict.fromkeys({heavy})); import quadmimic.links"
    subprocess.run([sys.executable, "-c", program], check=True)
