import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import DSLPIDControl
from quadmimic.maths import ARRAYS
from quadmimic.physics import twin
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.plant import Plant, downwash
from quadmimic.physics.state import RotorSpeeds, State
from quadmimic.simulation.bullet import BulletWorld
from quadmimic.simulation.bullet_forces import FEW_DRONES
from quadmimic.simulation.flight import Course, fly, resting_at
from quadmimic.simulation.randomisation import Envelope
from quadmimic.simulation.worlds import TwinWorld

FLIGHTS = ["steps_48", "steps_240", "steps_cf2p", "drag", "ground_effect", "all_effects", "take_off", "yaw_through_pi"]


@pytest.mark.parametrize(
    ("world", "name"), [(world, name) for world in (TwinWorld, BulletWorld) for name in [*FLIGHTS, "downwash"]]
)
def test_worlds_follow_the_recordings_for_two_seconds(recordings, world, name):
    flight = recordings[name]
    rate, physics = int(flight["control_hz"]), flight["physics"]
    plant = Plant(load_airframe(flight["airframe"]), ground_effect="gnd" in physics, rotor_drag="drag" in physics)
    start = flight["state"][0][:, np.r_[:7, 10:16]].T
    flying = world(plant, rate, start, speeds=(0.0,) * 4, **({"downwash": True} if name == "downwash" else {}))
    for step in range(2 * rate):
        flying.step(RotorSpeeds.of(flight["rpm"][step].T))
        assert_allclose(np.transpose(flying.state.position), flight["state"][step + 1, :, :3], atol=1e-6, rtol=0)


def pushed_course(plant, drones):
    targets = np.tile(np.array([0.3, -0.2, 2.1, 0.4, 0, 0, 0])[:, None], (48, 1, drones))
    pushes = np.tile(np.array([0.02, 0, -0.01, 1e-5, 0, 2e-5])[:, None], (48, 1, drones))
    return Course(plant, 48, resting_at(np.zeros(drones), 0.0, 2.0, 0.0), targets, pushes)


def test_the_twin_follows_pybullet_with_lag_delay_and_pushes(cf2x):
    plant = Envelope(motor_lag=0.02, inertia=0.2).draw(np.random.default_rng(0), cf2x, np.ones(6)).plant(cf2x)
    ours, theirs = (fly(DSLPIDControl(gains="retuned"), pushed_course(plant, 6), each) for each in ("twin", "pybullet"))
    for flights in (ours, theirs):
        flights.states[:, 3:7] *= np.sign(flights.states[:, 6:7])  # q and −q are one attitude
    assert_allclose(ours.states, theirs.states, atol=1e-4)


@pytest.mark.parametrize("drones", [3, FEW_DRONES + 1])
def test_a_wreck_is_left_lying_and_the_others_fly_as_they_would_alone(cf2x, drones):
    course = pushed_course(Plant(cf2x), drones)
    course.start[2, 0], course.start[9, 0] = 0.1, -4.0
    together, alone = (fly(DSLPIDControl(gains="retuned"), each) for each in (course, pushed_course(Plant(cf2x), 1)))
    assert 0 < together.crash_step[0] < 5 and not together.crashed[1:].any()
    assert (together.states[-1, :, 0] == together.states[24, :, 0]).all()
    assert_allclose(together.states[..., -1], alone.states[..., 0], atol=1e-6)


def test_the_aviary_follows_pybullet(cf2x):
    pytest.importorskip("gym_pybullet_drones")
    course = pushed_course(Plant(cf2x), 2)
    ours, theirs = (fly(DSLPIDControl(gains="retuned"), course, each) for each in ("pybullet", "aviary"))
    assert_allclose(ours.states, theirs.states, atol=1e-6)


def test_xla_runs_the_same_twin_with_eight_rotors():
    from quadmimic.maths.tensors import TENSORS, as_tensors, compiled

    plant = Plant(load_airframe("octocopter"), ground_effect=True)
    rpm = RotorSpeeds.of(plant.airframe.hover_rpm * np.random.default_rng(0).uniform(0.9, 1.2, (8, 3)))
    drone = twin.launch(plant, State.of(resting_at(np.zeros(3), 0.0, 1.0, 0.5)))
    tensors, step = (
        as_tensors(drone, 3),
        compiled(lambda drone: twin.step(TENSORS, plant, drone, as_tensors(rpm, 3), 100)),
    )
    for _ in range(20):
        drone, tensors = twin.step(ARRAYS, plant, drone, rpm, 100), step(tensors)
    assert_allclose(tensors.state.flat(), drone.state.flat(), atol=1e-4)


def test_a_delayed_command_acts_that_many_steps_later(cf2x):
    world = TwinWorld(Plant(cf2x, delay=np.arange(3.0), max_delay=2), 48, resting_at(np.zeros(3), 0.0, 1.0, 0.0))
    for falling in ([1, 0, 0], [1, 1, 0], [1, 1, 1]):
        world.step(RotorSpeeds((0.0,) * 4))
        assert (world.state.velocity[2] < -0.1).tolist() == falling


@pytest.mark.parametrize("world", [TwinWorld, BulletWorld])
def test_the_ground_holds_a_resting_drone(cf2x, world):
    falling = world(Plant(cf2x), 48, resting_at(0.0, 0.0, 0.2, 0.0))
    for _ in range(48):
        falling.step(RotorSpeeds((0.0,) * 4))
    assert falling.state.position[2] == pytest.approx(cf2x.body_height / 2, abs=2e-3)


def test_downwash_is_finite_where_its_fit_is_singular(cf2x):
    assert np.isfinite(downwash(ARRAYS, cf2x, (0, 0, 0), (0, 0, np.array([0, 1e-12, 0.6875])))).all()
