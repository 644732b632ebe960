from math import exp, log

from pytest import approx

from quadmimic.control.feedforward import PathDerivatives
from quadmimic.control.geometric import estimate as stage
from quadmimic.control.geometric.estimate import Disturbances, EstimateMemory, PositionAge
from quadmimic.control.geometric.ground import GroundMemory
from quadmimic.maths import FLOATS, ZERO
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.state import State

DT = 0.01
HALFWAY, AT_ONCE = log(2) / DT, 1e6  # bandwidths that cover half of a gap in one step, and all of it
HOVER = EstimateMemory((0.0,) * 4, (0.0,) * 4, started=1.0, up=(0.0, 0.0, 1.0))


def test_rotors_follow_their_commands_with_a_rising_and_a_falling_lag(knowledge, gains):
    memory = HOVER.commanded((1.2, 0.8, 1.0, 1.0))
    now, mean = stage.rotor_speeds(FLOATS, knowledge, gains(stated_lag=0.5, extra_lag=0.01), memory, 0.02)
    assert now == approx((1.2 - 0.2 * exp(-1), 0.8 + 0.2 * exp(-0.5), 1.0, 1.0))
    assert mean == approx((1.2 - 0.2 * (1 - exp(-1)), 0.8 + 0.4 * (1 - exp(-0.5)), 1.0, 1.0))


def test_the_position_is_blended_with_the_velocity_and_a_jump_is_taken_as_it_is(gains):
    filtering = gains(position_observer=HALFWAY, velocity_correction=0.2)
    position, velocity, innovation, rate = stage.filter_position(
        FLOATS, filtering, HOVER, State((0.015, 0.0, 0.0), velocity=(1.0, 0.0, 0.0)), DT
    )
    assert (position[0], velocity[0], innovation[0], rate) == approx((0.01, 1.1, 0.01, 50.0))
    assert stage.filter_position(FLOATS, filtering, HOVER, State((1.0, 0.0, 0.0)), DT)[0][0] == approx(0.99)


def test_an_old_position_is_carried_forward(gains):
    memory = HOVER._replace(position_age=PositionAge(0.023))
    position = stage.filter_position(FLOATS, gains(position_observer=AT_ONCE), memory, State(velocity=(2, 0, 0)), DT)[0]
    assert position == approx((0.04, 0.0, 0.0))


def test_the_age_is_learnt_from_drift_against_the_paths_acceleration():
    path = PathDerivatives(acceleration=(10.0, 0.0, 0.0), jerk=(20.0, 0.0, 0.0))

    def learnt(innovation):
        return stage.position_age(FLOATS, PositionAge(0.0, 20.0), (innovation, 0.0, 0.0), 5.0, path, DT)

    assert learnt(-0.01) == approx((0.01 * (50 - 20) * DT / (20.99 + 15), 20.99))
    assert (learnt(-100.0).age, learnt(100.0).age) == (0.06, -0.003)


def observe_force(knowledge, gains, change, last=Disturbances(), speed=0.0):  # noqa: B008
    """After a level step at hover thrust, around a mean speed along x, in which the velocity changed by `change`."""
    before, after = ((speed + side * change[0] / 2, side * change[1] / 2, side * change[2] / 2) for side in (-1, 1))
    memory = HOVER._replace(velocity=before, disturbances=last)
    return stage.observe_force(FLOATS, knowledge, gains, memory, State(velocity=after), GRAVITY, DT)


def test_force_along_the_thrust_is_lift_and_the_rest_is_wind_and_drag(knowledge, gains):
    observing = gains(lift_observer=HALFWAY, force_observer=HALFWAY, drag_observer=10.0, drag=0.2, square_drag=0.1)
    found, drag, residual = observe_force(knowledge, observing, (-0.03, 0.01, 0.02), speed=2.0)
    assert (drag, *residual) == approx((0.5, -3 + 1, 1.0, 2.0))
    assert (found.extra_lift, *found.force, found.extra_drag) == approx((1 / GRAVITY, -1.0, 0.5, 0.1 * 4 / 5))


def test_the_force_estimates_are_bounded(knowledge, gains):
    def pushed(change, **options):
        return observe_force(knowledge, eager, change, **options)

    eager = gains(lift_observer=AT_ONCE, force_observer=AT_ONCE, drag_observer=AT_ONCE)
    assert pushed((0, 0, 9))[2] == approx((0, 0, 6))
    assert pushed((0, 0, 9), last=Disturbances(0.5))[0].extra_lift == 0.8
    assert pushed((0, 0, -9))[0].extra_lift == -0.6
    assert pushed((9, 0, 0), last=Disturbances(force=(5, 0)))[0].force == approx((7, 0))
    assert [pushed((change, 0, 0), speed=1.0)[0].extra_drag for change in (-9, 9)] == [1.0, -0.2]


def test_the_torque_is_what_the_rotors_do_not_explain_within_bounds(gains):
    def observed(rates, observing):
        state = State(body_rates=rates)
        torque, residual = stage.observe_torque(FLOATS, (100, 200, 20), observing, HOVER, state, (2.0, 0, 0), DT)
        return (*torque, *residual)

    assert observed((0.1, 0.0, 0.03), gains(tilt_observer=HALFWAY, yaw_observer=AT_ONCE)) == approx((4, 0, 3, 8, 0, 3))
    eager = gains(tilt_observer=AT_ONCE, yaw_observer=AT_ONCE)
    assert observed((9.0, -9.0, 9.0), eager) == approx((40, -80, 8, 110, -210, 30))


def test_a_held_drones_estimates_go_back_to_what_was_found_in_free_flight():
    def limited(**ground):
        found, anchors = stage.limit_windup(FLOATS, large, (0.1, 1.0, 2.0, 3.0), GroundMemory(**ground), DT)
        return found.extra_lift, *found.torque, *found.force, anchors[0]

    large = Disturbances(0.6, (30.0, -30.0, 6.0), (2.0, 0.0))
    assert limited() == approx((0.6, 30, -30, 6, 2, 0, 0.1 + 0.5 * stage.ANCHOR_RATE * DT))
    assert limited(unanswered=0.1) == approx((0.6, 30, -30, 6, 2, 0, 0.1))
    assert limited(unanswered=0.3, contact=1.0) == approx((0.1, 1, 2, 3, 0, 0, 0.1))


def test_the_first_step_learns_nothing_and_the_second_does(knowledge, gains):
    memory = EstimateMemory((0.0,) * 4, (0.0,) * 4, disturbances=Disturbances(extra_lift=0.1))
    state, path = State((5.0, 0.0, 1.0), body_rates=(1.0, 0.0, 0.0)), PathDerivatives()
    first, memory = stage.estimate(FLOATS, knowledge, gains(), memory, state, path, GroundMemory(), DT)
    assert (first.position, first.force_residual, first.torque_residual) == (state.position, ZERO, ZERO)
    assert first.accelerations.thrust == approx(1.1 * GRAVITY)
    second, _ = stage.estimate(FLOATS, knowledge, gains(), memory, state, path, GroundMemory(), DT)
    assert second.force_residual == approx((0, 0, -0.1 * GRAVITY), abs=1e-9)
