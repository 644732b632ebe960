"""`step`, the call on named records."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import (
    Conventions,
    DSLPIDControl,
    GeometricControl,
    MotorCommands,
    NNControl,
    QuadmimicError,
    Reference,
    RotorSpeeds,
    State,
    ThrustAndRates,
)

DT = 0.01
STATE = State((0.1, 0.0, 1.0), (0.05, -0.1, 0.3, 1.9), (0.2, 0.1, -0.1), (0.3, -0.2, 0.1))  # not a unit quaternion
REFERENCE = Reference((0.2, -0.1, 1.1), 0.4, (0.1, 0.0, 0.0), (0.1, 0.2), 0.3, (0.5, 0.0, 0.1), (0.0, 1.0, 0.0))
BODY = {"angular_velocity": "body"}


def by_arrays(controller, state=STATE, reference=REFERENCE):
    targets = (reference.position, (0, 0, reference.yaw), reference.velocity, reference.rates)
    return controller.computeControl(DT, *state, *targets, reference.acceleration, reference.jerk)[0]


@pytest.mark.parametrize("make", [NNControl, GeometricControl, DSLPIDControl])
def test_it_gives_what_compute_control_gives_and_shares_its_memory(make):
    plain, mixed = make(conventions=BODY), make(conventions=BODY)
    for step in range(4):
        command = by_arrays(mixed) if step % 2 else mixed.step(STATE, REFERENCE, DT)
        assert_allclose(np.asarray(command), by_arrays(plain), rtol=1e-12)
    assert mixed.control_counter == 4 and isinstance(mixed.step(STATE, REFERENCE, DT), RotorSpeeds)


@pytest.mark.parametrize(
    ("options", "record"),
    [
        ({"conventions": {"motor_unit": "rad/s", "motor_order": (3, 2, 1, 0)}}, MotorCommands),
        ({"conventions": {}, "airframe": "quad_x"}, MotorCommands),
        ({"conventions": {"thrust_unit": "N"}, "output": "rates"}, ThrustAndRates),
    ],
)
def test_the_command_has_the_conventions_order_and_unit(options, record):
    command = GeometricControl(**options).step(STATE, REFERENCE, DT)
    expected = by_arrays(GeometricControl(**options | {"conventions": options["conventions"] | BODY}))
    assert type(command) is record
    assert_allclose(np.asarray(command), expected)
    assert_allclose(command.flat(), expected)


def test_the_records_keep_their_frames_under_other_conventions():
    other = Conventions(z_axis="down", quaternion="wxyz", velocity="body")
    expected = GeometricControl(output="rates").step(STATE, REFERENCE, DT)
    assert GeometricControl(output="rates", conventions=other).step(STATE, REFERENCE, DT) == expected


@pytest.mark.parametrize("drones", [1, 3, 5])
def test_a_swarm_flies_as_its_drones_do_alone(drones):
    positions, yaws = np.random.default_rng(0).normal(0, 0.1, (drones, 3)), np.linspace(0, 0.2, drones)
    alone = [
        GeometricControl().step(STATE._replace(position=position), Reference(yaw=yaw), DT).rpm
        for position, yaw in zip(positions, yaws, strict=True)
    ]
    for given in (positions, positions.tolist(), tuple(positions.tolist()), tuple(positions.T)):
        command = GeometricControl().step(STATE._replace(position=given), Reference(yaw=yaws), DT)
        assert_allclose(np.asarray(command), alone, strict=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros(13), REFERENCE, DT), "state must be a quadmimic.State"),
        ((STATE, (0, 0, 1), DT), "reference must be a quadmimic.Reference"),
        ((State((0, np.nan, 1)), REFERENCE, DT), "state.position holds NaN"),
        ((State((0, 1)), REFERENCE, DT), r"state.position must have shape \(3,\)"),
        ((State(velocity=None), REFERENCE, DT), "state.velocity must have shape"),
        ((State(quaternion=(0, 0, 0, 0)), REFERENCE, DT), "state.quaternion is a zero quaternion"),
        ((STATE, Reference(yaw="north"), DT), "reference.yaw must hold numbers"),
        ((STATE, Reference(yaw=np.inf), DT), "reference.yaw holds NaN, infinity"),
        ((STATE, Reference(tilt_rates=[1.0]), DT), "reference.tilt_rates must have shape"),
        ((State(np.zeros((2, 3))), Reference(yaw=np.zeros(4)), DT), r"\[2, 4\] drones"),
        ((State(np.zeros((2, 3))), REFERENCE, DT), r"Call reset\(\) first"),
        ((STATE, REFERENCE, 0), "dt must be a positive number"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_memory_intact(arguments, message):
    controller, twin = GeometricControl(), GeometricControl()
    for each in (controller, twin):
        each.step(STATE, REFERENCE, DT)
    with pytest.raises(QuadmimicError, match=message):
        controller.step(*arguments)
    assert controller.step(STATE, REFERENCE, DT) == twin.step(STATE, REFERENCE, DT)
