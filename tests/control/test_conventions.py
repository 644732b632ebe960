from dataclasses import replace

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from quadmimic import Conventions, GeometricControl, QuadmimicError
from quadmimic.physics.airframe import GRAVITY, load_airframe

CURVES = [(0, 0, 1), (0, 1, 0), (0.0035, 0.0144, 0.0922), (0.0213, -0.0112, 0.1201), (0, 1.5, -0.5)]
STATE = ([0.0, 0.1, 1.0], [0.05, 0.02, 0.1, 1.0], [0.1, -0.2, 0.0], [0.3, 0.1, -0.2])


def command(airframe, output="rpm", state=STATE, target=([0.1, 0, 1.1], [0, 0, 0.3]), **conventions):
    controller = GeometricControl(airframe, output=output, conventions=Conventions("body", **conventions))
    return controller.computeControl(0.01, *state, *target)[0]


@pytest.mark.parametrize("curve", CURVES)
def test_a_throttle_gives_the_thrust_that_was_meant(curve):
    airframe = replace(load_airframe("f550"), thrust_curve=curve)
    share = Polynomial(curve) / sum(curve)
    assert_allclose(share(command(airframe, motor_unit="throttle")), (command(airframe) / airframe.max_rpm) ** 2)

    specific, newtons, throttle = (command(airframe, "rates", thrust_unit=unit) for unit in ("m/s2", "N", "throttle"))
    assert newtons[0] == pytest.approx(specific[0] * airframe.mass)
    assert share(throttle[0]) * 6 * airframe.thrust_coefficient * airframe.max_rpm**2 == pytest.approx(newtons[0])
    assert_allclose([newtons[1:], throttle[1:]], [specific[1:]] * 2)


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("height", [-100, 100])
def test_throttles_stay_from_0_to_1(curve, height):
    airframe, spinning = replace(load_airframe("x500"), thrust_curve=curve), (*STATE[:3], [30, -30, 5])
    throttles = command(airframe, state=spinning, target=([0, 0, height],), motor_unit="throttle")
    collective = command(airframe, "rates", spinning, ([0, 0, height],), thrust_unit="throttle")[0]
    assert 0 <= min(*throttles, collective) <= max(*throttles, collective) <= 1


def test_with_z_down_rates_are_forward_right_down_and_thrust_stays_positive():
    flip = np.array([1, -1, -1, 1])
    state = [np.multiply(each, flip[: len(each)]) for each in STATE]
    thrust, *rates = command("x500", "rates", state, ([0.1, 0, -1.1], [0, 0, -0.3]), z_axis="down")
    assert_allclose([thrust, *(rates * flip[:3])], command("x500", "rates"))
    assert thrust > GRAVITY / 2


@pytest.mark.parametrize("z_axis", ["up", "down"])
def test_a_velocity_in_the_body_frame_gives_the_same_commands(z_axis):
    position, quaternion, velocity, spin = STATE
    odometry = (position, quaternion, Rotation.from_quat(quaternion).inv().apply(velocity), spin)
    given = {"target": ([0.1, 0, 1.1], [0, 0, 0.3], [0.2, 0.1, 0]), "z_axis": z_axis}
    assert_allclose(command("x500", state=odometry, velocity="body", **given), command("x500", **given))


def test_commands_in_newtons_are_each_rotors_thrust():
    thrusts = load_airframe("x500").thrust_coefficient * command("x500") ** 2
    assert_allclose(command("x500", motor_unit="N", motor_order=(1, 0, 3, 2)), thrusts[[1, 0, 3, 2]])


def test_a_swarm_of_different_drones_gets_each_its_own_throttles():
    airframes = [load_airframe(name) for name in ("crazyflie21", "x500")]
    together = command(airframes, state=[[each] * 2 for each in STATE], motor_unit="throttle")
    assert_allclose(together, [command(each, motor_unit="throttle") for each in airframes])


def test_a_motor_order_must_name_every_rotor_once():
    with pytest.raises(QuadmimicError, match="each rotor once"):
        Conventions(motor_order=(0, 1, 1, 2))
    with pytest.raises(QuadmimicError, match="all 6 rotors"):
        command("f550", motor_order=(3, 2, 1, 0))
