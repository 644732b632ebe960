"""What a controller finds out and does in flight, through `step` and `status`, with noise on its sensors."""

import math
from collections import deque
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from pytest import approx

from quadmimic import Conventions, GeometricControl, Limits, NNControl, QuadmimicError, Reference, State
from quadmimic.maths import FLOATS, ZERO
from quadmimic.maths.compiled import Compiled
from quadmimic.physics import twin
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import up_axis
from quadmimic.physics.state import RotorSpeeds
from quadmimic.simulation.randomisation import NOISE
from quadmimic.simulation.sensors import state_at, with_errors

RATE, HEIGHT = 100, 10.0  # Hz and m
HOME = (0.0, 0.0, HEIGHT)
X500 = load_airframe("x500")

either_controller = pytest.mark.parametrize("make", [NNControl, GeometricControl])


@cache
def shared(make, **options):
    """Tests share their controllers, because each new one is compiled."""
    return make(**options)


class Flight:
    """One drone of the twin. `to_rpm` stands for its wiring and its speed controllers."""

    def __init__(self, controller, plant=None, start=HOME, to_rpm=np.asarray, late=0, offset=ZERO, noise=1.0):
        controller.reset()
        plant = plant or Plant(controller.airframe)
        self.controller, self._to_rpm, self._offset, self._noise = controller, to_rpm, offset, noise * NOISE
        self._drone, self._rng = twin.launch(plant, State(start)), np.random.default_rng(0)
        self._world = Compiled(lambda xp, drone, command, _: twin.step(xp, plant, drone, command, RATE))
        self._readings = deque(maxlen=late + 1)

    @property
    def status(self):
        return self.controller.status

    def fly(self, seconds, target=HOME, frozen=False):
        """The true states, with `[steps]` components. It keeps the commands, in rpm, as `rpm`."""
        states, commands = [], []
        for _ in range(round(seconds * RATE)):
            if not frozen:
                errors = self._rng.normal(0, self._noise).tolist()
                self._readings.append(with_errors(FLOATS, state_at(self._drone.state, self._offset), errors))
            commands.append(self._to_rpm(self.controller.step(self._readings[0], Reference(target), 1 / RATE)))
            nests = (self._drone, RotorSpeeds(tuple(commands[-1].tolist())))
            self._drone = self._world.at(None, nests, 1 / RATE)(*nests)
            states.append(self._drone.state.flat())
        self.rpm = np.array(commands)
        return State.of(np.transpose(states))

    def move_about(self):
        """Steps in each direction, which show how the drone answers. The last is back home."""
        for x, y in ((0.5, 0.0), (0.0, 0.5), (-0.5, 0.0)):
            self.fly(1.0, (x, y, HEIGHT + x))
        return self.fly(4.0)


def distance(states, target=HOME):
    return np.linalg.norm(np.transpose(states.position) - target, axis=1)


def tilt(states):
    return np.arccos(np.minimum(up_axis(states.quaternion)[2], 1))


@either_controller
def test_it_lands_idles_and_takes_off_again(make):
    flight = Flight(shared(make, airframe="x500"), start=(0.0, 0.0, 0.5))
    flight.fly(1.0, (0.0, 0.0, 0.5))
    assert flight.status.landed is False
    flight.fly(3.0, (0.2, 0.0, -0.1))
    flight.fly(2.0, (0.2, 0.0, -0.1))
    assert flight.status.landed is True and flight.rpm.max() < 0.5 * X500.hover_rpm
    states = flight.fly(4.0, goal := (0.2, 0.0, 1.0))
    assert flight.status.landed is False and distance(states, goal)[-1] < 0.03 and tilt(states).max() < 0.3


@either_controller
@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_it_never_idles_in_the_air(make, noise):
    """Not in a still hover just above the floor, nor under a target that creeps down or is a little to the side."""
    flight = Flight(shared(make, airframe="x500"), start=(0.0, 0.0, 0.45), noise=noise)
    for target in [(0.0, 0.0, 0.45)] * 2 + [(0.01 * step, 0.0, 0.45 - 0.02 * step) for step in range(6)]:
        flight.fly(0.5, target)
        assert flight.rpm.mean(axis=1).min() > 0.8 * X500.hover_rpm and not flight.status.landed


@either_controller
def test_a_frozen_state_is_reported_and_flown_through(make):
    flight = Flight(shared(make, airframe="x500"))
    flight.move_about()
    flight.fly(0.3, goal := (1.0, 0.0, HEIGHT))
    assert flight.status.stale is False
    blind = flight.fly(0.4, goal, frozen=True)
    assert flight.status.stale is True and tilt(blind).max() < 1.0
    assert distance(flight.fly(3.0, goal), goal)[-1] < 0.03 and flight.status.stale is False


@either_controller
def test_an_exact_hover_is_not_stale_and_answers_a_step_at_once(make):
    (controller := shared(make, airframe="x500")).reset()
    for _ in range(2 * RATE):
        hover = np.asarray(controller.step(State(HOME), Reference(HOME), 1 / RATE))
    assert hover == approx(X500.hover_rpm, rel=0.01) and not (controller.status.stale or controller.status.landed)
    assert np.ptp(controller.step(State(HOME), Reference((0.5, 0.0, HEIGHT)), 1 / RATE)) > 0.05 * X500.hover_rpm


@either_controller
def test_a_far_target_keeps_the_height(make):
    states = Flight(shared(make, airframe="x500")).fly(8.0, (1000.0, 0.0, HEIGHT))
    assert states.position[0][-1] > 10 and np.abs(states.position[2] - HEIGHT).max() < 0.2


@either_controller
def test_limits_hold_within_a_tenth(make):
    limits, goal = Limits(speed=1.5, tilt=0.25, body_rate=1.5), (5.0, -3.0, HEIGHT + 1)
    states = Flight(make(airframe="x500", limits=limits)).fly(9.0, goal)
    assert 0.8 < np.linalg.norm(states.velocity, axis=0).max() / limits.speed < 1.1
    assert tilt(states).max() < 1.1 * limits.tilt and distance(states, goal)[-1] < 0.03
    assert np.linalg.norm(states.body_rates, axis=0).max() < 1.1 * limits.body_rate


@either_controller
@pytest.mark.parametrize("name", ["crazyflie21", "f550"])
def test_a_layout_is_all_that_it_needs(make, name):
    true = load_airframe(name)
    controller = make(airframe=true.layout_alone(), conventions=Conventions(motor_unit="throttle"))
    flight = Flight(controller, Plant(true), to_rpm=lambda throttles: true.max_rpm * np.sqrt(throttles))
    assert distance(flight.fly(2.0)).max() < 1.0 and distance(flight.move_about())[-1] < 0.03


@either_controller
@pytest.mark.parametrize(("name", "dead", "stray", "end"), [("firefly", 2, 0.3, 0.1), ("hummingbird", 1, 3.0, 0.5)])
def test_a_dead_rotor_is_named_and_survived(make, name, dead, stray, end):
    airframe = load_airframe(name)
    rotors = np.arange(len(airframe.rotors))
    plant = Plant(airframe, failure_times=tuple(np.where(rotors == dead, 2.0, math.inf).tolist()))
    flight = Flight(make(airframe=name), plant)
    flight.fly(2.0)
    assert flight.status.rotor_health.min() > 0.9
    flight.fly(0.2)
    assert (flight.status.rotor_health < 0.5).tolist() == (rotors == dead).tolist()
    errors = distance(flight.fly(5.0))
    assert errors.max() < stray and errors[-1] < end and not flight.status.miswired


@either_controller
@pytest.mark.parametrize("fault", [None, "order", "spins"])
def test_wrong_wiring_is_reported(make, fault):
    reversed_spins = replace(X500, spins=tuple(-spin for spin in X500.spins))
    # Each of the file's rotors is driven by the motor that PX4 numbers as it does.
    px4 = np.array(load_airframe("quad_x").rotors)
    order = np.argmax(np.array(X500.rotors) @ px4.T, axis=1) if fault == "order" else np.arange(4)
    plant = Plant(reversed_spins if fault == "spins" else X500, floor=False)
    flight = Flight(shared(make, airframe="x500"), plant, to_rpm=lambda rpm: np.asarray(rpm)[np.argsort(order)])
    said = [(flight.fly(0.1, (0.3, 0.2, HEIGHT)), flight.status.miswired)[1] for _ in range(30)]
    assert any(said) == bool(fault)


def test_the_airframe_as_learnt_is_near_the_truth_and_starts_the_next_flight(tmp_path):
    plant = Plant(X500, mass_factor=1.25, motor_lag=2 * X500.motor_lag)
    first = Flight(shared(NNControl, airframe="x500"), plant)
    assert first.status.airframe == X500
    first.move_about()
    learnt = load_airframe(first.status.airframe.save(tmp_path / "learnt.toml"))
    assert learnt.thrust_to_weight == approx(X500.thrust_to_weight / 1.25, rel=0.03)
    assert learnt.motor_lag + first.status.delay == approx(plant.motor_lag, rel=0.3)
    second = Flight(NNControl(airframe=tmp_path / "learnt.toml"), plant, noise=0.0)
    assert distance(second.fly(2.0)).max() < 0.03
    assert second.rpm[0] == approx(X500.hover_rpm * math.sqrt(1.25), rel=0.02)


@either_controller
def test_a_delay_is_learnt(make):
    flight = Flight(shared(make, airframe="x500"), late=4)
    states = flight.move_about()
    assert flight.status.delay == approx(0.04, abs=0.015) and tilt(states)[-RATE:].max() < 0.05


@either_controller
def test_a_sensor_below_the_centre_of_mass_is_allowed_for(make):
    flight = Flight(shared(make, airframe="x500"), offset=(0.0, 0.0, -0.12))
    states = flight.move_about()
    assert tilt(states)[-RATE:].max() < 0.05 and distance(states, (0.0, 0.0, HEIGHT + 0.12))[-1] < 0.03


def test_each_drone_of_a_swarm_has_a_status_of_its_own():
    """The first stands on the floor, the second's state has frozen in flight, and the third hovers."""
    controller, positions = NNControl(airframe="x500"), np.array([[0, 0, 0.05], HOME, HOME])
    state = State(positions, velocity=np.array([ZERO, (1.0, 0.0, 0.0), ZERO]))
    for _ in range(2 * RATE):
        controller.step(state, Reference(np.array([[0, 0, -0.2], HOME, HOME])), 1 / RATE)
    status = controller.status
    assert (status.landed.tolist(), status.stale.tolist()) == ([True, False, False], [False, True, False])
    assert status.rotor_health.shape == (3, 4) and status.miswired.shape == status.delay.shape == (3,)
    with pytest.raises(QuadmimicError, match="one drone"):
        _ = status.airframe
