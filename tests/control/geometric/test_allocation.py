from dataclasses import replace
from math import sqrt

from pytest import approx

from quadmimic.control.geometric.allocation import allocate
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.maths import FLOATS, ZERO
from quadmimic.physics.airframe import GRAVITY, load_airframe
from quadmimic.physics.allocation import Accelerations


def test_knowledge_holds_the_airframes_lift_authority_and_drag():
    airframe = replace(load_airframe("cf2x"), linear_drag=(0.2, 0.4, 0.9))
    known, arm = Knowledge.of(airframe), abs(airframe.rotors[0][1])
    assert (known.allocator.lift, known.drag) == approx(((airframe.max_rpm / airframe.hover_rpm) ** 2, 0.3))
    # When the rotors on one side stop, those on the other carry the whole weight.
    assert known.allocator.authority[0] == approx(airframe.mass * GRAVITY * arm / airframe.inertia[0])


def test_the_rotors_give_what_is_asked(knowledge, gains):
    command, speeds = allocate(FLOATS, knowledge, gains(), Accelerations(11.0, (5.0, -3.0, 2.0)), ZERO, "rpm")
    thrust, angular = knowledge.allocator.accelerations(speeds)
    assert (thrust, *angular) == approx((11.0, 5.0, -3.0, 2.0))
    assert command.rpm == approx(knowledge.allocator.rpm(speeds))


def test_thrust_gives_way_to_torque_and_no_rotor_stops(knowledge, gains):
    _, speeds = allocate(FLOATS, knowledge, gains(), Accelerations(0.0, (50.0, 0.0, 0.0)), ZERO, "rpm")
    assert (min(speeds), knowledge.allocator.accelerations(speeds).angular[0]) == approx((sqrt(0.01), 50.0))


def test_body_rates_invert_the_autopilots_loop(knowledge, gains):
    def command(**named):
        wanted = Accelerations(11.0, (20.0, -40.0, 10.0))
        return allocate(FLOATS, knowledge, gains(**named), wanted, (0.5, 0.0, 0.0), "rates")[0].flat()

    assert command(rate_loop=20.0, yaw_rate_loop=10.0) == approx((11.0, 1.5, -2.0, 1.0))
    assert command(tilt_rate=70.0, yaw_rate=20.0) == approx((11.0, 1.0, -1.0, 0.5))


def test_an_autopilot_is_asked_for_no_more_than_it_can_give(knowledge, gains):
    def command(thrust):
        return allocate(FLOATS, knowledge, gains(), Accelerations(thrust, (99.0, 0, 0)), ZERO, "rates")[0].flat()

    assert command(-5.0) == approx((0.1 * GRAVITY, 12.0, 0.0, 0.0))
    assert command(99.0)[0] == approx(2 * GRAVITY)
