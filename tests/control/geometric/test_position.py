from math import radians, tan

from pytest import approx

from quadmimic.control.feedforward import PathDerivatives
from quadmimic.control.geometric.estimate import Disturbances, Estimate
from quadmimic.control.geometric.position import braking_factor, control_position, limit_force
from quadmimic.maths import FLOATS, ZERO
from quadmimic.paths.limits import Limits
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.allocation import Accelerations
from quadmimic.physics.rotations import frame

LEVEL = frame((0.0, 0.0, 0.0, 1.0))
HOVER = Estimate(ZERO, ZERO, Accelerations(GRAVITY, ZERO), Disturbances(), 0.0, ZERO, ZERO)
NO_LIMITS = {"braking": 1e12, "cruise": 1e12, "push": 1e6}
FREE = (Limits(), 0.0)  # of the user's limits, and of the ground


def test_errors_ask_for_force_in_proportion(knowledge, gains):
    tuned = gains(**NO_LIMITS, approach=2.0, climb=3.0, velocity=4.0, vertical_velocity=5.0, thrust=0.5)
    moving = HOVER._replace(velocity=(0.0, 0.5, 0.0))
    demand = control_position(FLOATS, knowledge, tuned, moving, LEVEL, (0.1, 0.0, 0.2), PathDerivatives(), *FREE)
    assert (*demand.force, demand.thrust) == approx((0.8, -2.0, GRAVITY + 3, GRAVITY + 4.5))


def test_the_path_drag_wind_and_weight_are_fed_forward(knowledge, gains):
    path = PathDerivatives(velocity=(2.0, 0.0, 0.0), acceleration=(0.0, 2.0, 0.0), jerk=(0.0, 0.0, 10.0))
    drone = HOVER._replace(velocity=path.velocity, drag=0.5, disturbances=Disturbances(0.25, force=(0.3, 0.0)))
    tuned = gains(jerk_lead=0.1, thrust_lead=0.2, thrust=0.0)
    demand = control_position(FLOATS, knowledge, tuned, drone, LEVEL, ZERO, path, *FREE)
    assert (*demand.force, *demand.jerk) == approx((1 - 0.3, 2.1, GRAVITY + 1, 0.0, 1.0, 10.0))
    assert demand.thrust == approx((GRAVITY + 1 + 2) / 1.25)


def test_feedback_is_limited(knowledge, gains):
    fast = HOVER._replace(velocity=(30.0, 0.0, 0.0))
    demand = control_position(FLOATS, knowledge, gains(push=2.0), fast, LEVEL, ZERO, PathDerivatives(), *FREE)
    assert (demand.velocity_error[0], demand.force[0]) == approx((-5.0, -2.0))


def test_a_far_target_leaves_the_heights_feedback_as_it_is(knowledge, gains):
    def climb(distance):
        demand = control_position(
            FLOATS, knowledge, gains(), HOVER, LEVEL, (distance, 0, 0.2), PathDerivatives(), *FREE
        )
        return demand.approach_velocity[2]

    assert climb(1000.0) == approx(climb(0.0))


def test_a_far_target_is_approached_at_a_speed_that_can_be_stopped_from():
    assert braking_factor(FLOATS, 6.0, braking=2.0) == approx(1 / 2)
    assert braking_factor(FLOATS, 12.0, braking=2.0, cruise=4.0) == approx(1 / 4)


def test_height_comes_before_steering():
    least = 0.2 * GRAVITY
    assert limit_force(FLOATS, (50.0, 0.0, -50.0), 20.0) == approx((tan(radians(63)) * least, 0.0, least))
    assert limit_force(FLOATS, (50.0, 0.0, 12.0), 20.0) == approx((16.0, 0.0, 12.0))
    assert limit_force(FLOATS, (50.0, 0.0, 50.0), 20.0) == approx((0.4 * GRAVITY, 0.0, 20.0))
