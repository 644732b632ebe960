"""The floor, failing rotors, cables and poor sensing, with the twin against PyBullet and both against theory."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import DSLPIDControl
from quadmimic.maths import ARRAYS
from quadmimic.physics.airframe import GRAVITY, load_airframe
from quadmimic.physics.cable import Cable
from quadmimic.physics.ground import FRICTION, clearance
from quadmimic.physics.plant import Plant, Push
from quadmimic.physics.rotations import from_euler, up_axis
from quadmimic.physics.state import Reference, RotorSpeeds, State
from quadmimic.simulation.bullet import BulletWorld
from quadmimic.simulation.flight import Course, FlightRecord, fly, resting_at
from quadmimic.simulation.throttles import ByThrottle
from quadmimic.simulation.worlds import TwinWorld

RATE, WORLDS, STOPPED = 100, (TwinWorld, BulletWorld), (0.0,) * 4
X2 = load_airframe("x2")
WEIGHT = X2.mass * GRAVITY


def run(world, plant, start, seconds, speeds=STOPPED, push=None):
    """The state of `[steps, drones]` components under one command, and the world."""
    flying, command = world(plant, RATE, start, speeds), RotorSpeeds(tuple(np.full(start.shape[1], x) for x in speeds))
    states = [(flying.step(command, push), flying.state.flat())[1] for _ in range(round(seconds * RATE))]
    flying.close()
    return State.of(np.swapaxes(states, 0, 1)), flying


def standing(drones):
    return resting_at(np.zeros(drones), 0.0, X2.body_height / 2, 0.0)


@pytest.mark.parametrize("world", WORLDS)
def test_a_standing_drone_slides_only_past_friction(world):
    shares = FRICTION * np.array([0.0, 0.8, 1.4])
    state, _ = run(world, Plant(X2), standing(3), 1.0, push=Push((shares * WEIGHT, 0.0, 0.0)))
    assert_allclose(state.position[0][-1], np.maximum(shares - FRICTION, 0) * GRAVITY / 2, rtol=0.1, atol=0.003)
    assert up_axis(state.quaternion)[2].min() > 0.999


def test_a_standing_drone_tips_once_the_torque_passes_its_weight_times_its_foot():
    push = Push(torque=(np.array([0.9, 1.15]) * WEIGHT * X2.body_radius, 0.0, 0.0))
    ours, theirs = (run(world, Plant(X2), standing(2), 0.3, push=push)[0] for world in WORLDS)
    tilts = np.arccos(np.minimum([up_axis(each.quaternion)[2][-1] for each in (ours, theirs)], 1))
    assert (tilts[:, 0] < 0.01).all() and (tilts[:, 1] > 0.1).all()
    assert tilts[0, 1] == pytest.approx(tilts[1, 1], rel=0.15)


@pytest.mark.parametrize("world", WORLDS)
def test_a_drone_that_is_dropped_askew_settles_on_the_nearer_face(world):
    start = resting_at(np.zeros(2), 0.0, 0.4, 0.0)
    start[3:7] = from_euler(ARRAYS, np.array([0.5, 2.5]), np.full(2, 0.2), np.ones(2))
    state, _ = run(world, Plant(X2), start, 1.5)
    assert_allclose(up_axis(state.quaternion)[2][-1], [1, -1], atol=0.02)  # Bullet's rolls on like a coin
    assert clearance(ARRAYS, X2, state).min() > -0.02 and clearance(ARRAYS, X2, state)[-1].max() < 0.002


@pytest.mark.parametrize("world", WORLDS)
def test_stopped_rotors_get_no_late_hover_command(world):
    state, _ = run(world, Plant(X2, delay=np.array([5.0]), max_delay=5), resting_at(0.0, 0.0, 9.0, 0.0), 0.05)
    assert state.velocity[2][-1] == pytest.approx(-0.05 * GRAVITY, rel=0.01)


def test_a_rotor_dies_at_its_time():
    plant = Plant(X2, failure_times=(np.array([0.1, math.inf]), math.inf, math.inf, math.inf))
    ours, theirs = (run(world, plant, resting_at(np.zeros(2), 0.0, 9.0, 0.0), 0.15, plant.hover)[0] for world in WORLDS)
    assert_allclose(ours.flat(), theirs.flat(), atol=1e-4)
    assert np.abs(ours.velocity[2][:10]).max() < 1e-9 and np.abs(ours.velocity[2][:, 1]).max() < 1e-9
    assert ours.velocity[2][10, 0] == pytest.approx(-GRAVITY / 4 / RATE, rel=0.01)


def test_a_slung_load_swings_at_the_period_of_two_masses_on_a_cable():
    share, length, angle = 0.3, 0.8, 0.1
    thin = X2.overridden({"body_height": 0.001})  # so that the cable does not turn the drone
    cable = Cable(length, (length * math.sin(angle), 0.0, -length * math.cos(angle)), 1 / (share * X2.mass))
    plant, speeds = Plant(thin, cable=cable), (X2.hover_rpm * math.sqrt(1 + share),) * 4
    ours, theirs = (run(world, plant, resting_at(0.0, 0.0, 9.0, 0.0), 1.0, speeds)[0] for world in WORLDS)
    assert_allclose(ours.flat(), theirs.flat(), atol=1e-3)
    period = math.tau * math.sqrt(length / (GRAVITY * (1 + share)))
    assert (ours.velocity[0].argmax() + 1) / RATE == pytest.approx(period / 4, rel=0.06)
    assert np.abs(np.array(ours.position[2]) - 9).max() < 0.01


@pytest.mark.parametrize("world", WORLDS)
def test_a_tether_holds_until_it_is_cut(world):
    plant = Plant(X2, cable=Cable(1.0, (0.0, 0.0, -1.0 - X2.body_height / 2), cut_time=0.5))
    state, _ = run(world, plant, resting_at(0.0, 0.0, 2.0, 0.0), 0.7, (X2.hover_rpm * math.sqrt(1.5),) * 4)
    assert state.position[2][:50].max() < 2.005
    assert state.velocity[2][-1] == pytest.approx(0.2 * GRAVITY / 2, rel=0.03)


class Listener(DSLPIDControl):
    """Keeps every state that it is shown, and lets the drone fall."""

    shown = []  # noqa: RUF012  (each drone flies a copy)

    def computeControlFromState(self, control_timestep, state, *arguments, **named):
        self.shown.append(state.copy())
        return np.zeros(4), np.zeros(3), 0.0


def test_the_controller_is_shown_old_samples_of_an_offset_point(cf2x):
    start, steps = resting_at(0.0, 0.0, 9.0, math.pi / 2), np.arange(20)
    start[-1] = 2.0  # rad/s of yaw
    samples = np.stack([steps // 10 * 10, np.maximum(steps - 3, 0), steps], axis=1)[..., None]
    course = Course(Plant(cf2x), RATE, start, np.zeros((20, 7, 1)), sensor_offset=(0.1, 0, -0.05), sample_steps=samples)
    true, shown = fly(Listener(), course, "twin").state, np.array(Listener.shown)
    assert_allclose(shown[:10, :3], [[0, 0.1, 8.95]] * 10, atol=1e-9)
    assert_allclose(shown[10:, 2], true.position[2][10, 0] - 0.05)
    assert_allclose(shown[0, 10:12], [-0.2, 0], atol=1e-9)
    assert_allclose(shown[3:, 12], true.velocity[2][:-3, 0], atol=1e-9)
    assert_allclose(shown[:, 5], true.quaternion[2][:, 0])


def test_a_throttle_gives_the_true_drones_thrust():
    true = load_airframe("crazyflie21")
    told = true.layout_alone()

    class HalfThrottle:
        def step(self, *arguments):
            return RotorSpeeds((told.max_rpm / 2,) * 4), None

    command, _ = ByThrottle(HalfThrottle(), told, true).step(ARRAYS, None, State(), Reference(), 0.01)
    curve = np.polynomial.Polynomial(true.thrust_curve)
    assert (command.rpm[0] / true.max_rpm) ** 2 == pytest.approx(curve(0.5) / curve(1))


def test_a_landed_drone_has_not_crashed_while_it_spins_up_again():
    heights = np.array([1.0, 0.04, 0.04, 0.04, 1.0, 0.04])
    states = np.stack([resting_at(0.0, 0.0, height, 0.0) for height in heights])
    targets = np.zeros((6, 7, 1))
    targets[2:, 2] = 1.0
    flights = FlightRecord(X2, RATE, states, targets, np.zeros((6, 4, 1)))
    assert flights.crash_step[0] == 5
    assert replace(flights, targets=targets + 1).crash_step[0] == 1
