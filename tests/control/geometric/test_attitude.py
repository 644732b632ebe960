from math import cos, sin, sqrt, tau

from pytest import approx

from quadmimic.control.feedforward import PathDerivatives
from quadmimic.control.geometric.attitude import control_attitude, tilt_error, yaw_rates
from quadmimic.control.geometric.estimate import Disturbances, Estimate
from quadmimic.control.geometric.position import ForceDemand
from quadmimic.maths import FLOATS, ZERO
from quadmimic.physics.allocation import Accelerations
from quadmimic.physics.rotations import frame, from_euler
from quadmimic.physics.state import Reference

HOVER = Estimate(ZERO, ZERO, Accelerations(10.0, ZERO), Disturbances(), 0.0, ZERO, ZERO)
NO_BRAKING = {"tilt_braking": 1e12, "yaw_braking": 1e12}


def tilted(roll=0.0, pitch=0.0):
    return frame(from_euler(FLOATS, roll, pitch, 0.0))


def demanded(knowledge, gains, force=(0.0, 0.0, 10.0), jerk=ZERO, snap=ZERO, rates=ZERO, yaw=0.0, drone=HOVER):
    position = ForceDemand(10.0, force, jerk, ZERO, ZERO, 0.0)
    path = PathDerivatives(snap=snap)
    return control_attitude(FLOATS, knowledge, gains, drone, tilted(), rates, position, Reference(yaw=yaw), path)


def test_the_tilt_error_is_twice_the_sine_of_half_the_angle():
    assert tilt_error(FLOATS, (0.0, -sin(1.0), cos(1.0))) == approx((2 * sin(0.5), 0.0, 0.0), rel=1e-3)


def test_upside_down_it_picks_a_way_up():
    assert tilt_error(FLOATS, (0.0, 0.0, -1.0)) == approx((0.0, 0.1 / sqrt(0.001), 0.0))
    assert tilt_error(FLOATS, (-0.14, 0.0, -0.99))[1] < 0


def test_errors_ask_for_angular_acceleration_in_proportion(knowledge, gains):
    tuned = gains(**NO_BRAKING, tilt=5.0, tilt_rate=20.0, yaw=2.0, yaw_rate=10.0, tilt_torque=0.5, yaw_torque=0.25)
    drone = HOVER._replace(
        accelerations=Accelerations(10.0, (2.0, 0, 4.0)), disturbances=Disturbances(torque=(0, 3, 0))
    )
    demand = demanded(knowledge, tuned, force=(1.0, 0.0, 100.0), rates=(0.1, 0.0, 0.0), yaw=0.3, drone=drone)
    assert demand.angular_acceleration == approx((-2 - 1, 1 - 3, 6 - 1), rel=1e-3)


def test_feedback_takes_only_its_share_of_the_authority(knowledge, gains):
    demand = demanded(knowledge, gains(tilt_limit=0.5, yaw_limit=0.25), rates=(-300.0, -800.0, -100.0))
    assert demand.angular_acceleration == approx((0.6 * 50, 0.8 * 100, 5.0))


def test_the_path_is_fed_forward_a_little_early(knowledge, gains):
    demand = demanded(knowledge, gains(snap_lead=0.1, snap=0.5), jerk=(500.0, 0.0, 0.0), snap=(40.0, -20.0, 0.0))
    assert (*demand.rate_error, *demand.feedforward) == approx((0.2, 10 + 0.4, 0.0, 1.0, 2.0, 0.0))


def test_the_heading_is_closed_the_short_way_and_followed_while_tilted(gains):
    assert yaw_rates(FLOATS, gains(yaw=3.0), tilted(), Reference(yaw=tau - 1), 0.0) == approx((-3 / 2, 0.0))
    turning = Reference(yaw_rate=2.0)
    assert yaw_rates(FLOATS, gains(), tilted(pitch=0.5), turning, 0.0)[1] == approx(2 * cos(0.5))
    assert yaw_rates(FLOATS, gains(), tilted(roll=0.5), turning, 1.0)[1] == approx((2 - sin(0.5)) / cos(0.5))


def test_yaw_control_fades_as_the_drone_turns_over(gains):
    reference, fade = Reference(yaw=1.0, yaw_rate=1.0), cos(1.4) / 0.4
    assert yaw_rates(FLOATS, gains(**NO_BRAKING), tilted(roll=1.4), reference, 0.0) == approx((fade, fade / 0.5))
    assert yaw_rates(FLOATS, gains(), tilted(roll=3.0), reference, 0.0) == (0.0, 0.0)
