"""`universal` and the geometric controller, through the public calls, on drones and clocks of every kind."""

import enum
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import DSLPIDControl, GeometricControl, NNControl, QuadmimicError
from quadmimic.control.catalogue import load_controller
from quadmimic.evaluation.scenario import Rig
from quadmimic.evaluation.scenarios.paths import fly_lemniscates
from quadmimic.maths import FLOATS
from quadmimic.physics import twin
from quadmimic.physics.airframe import Airframes, load_airframe
from quadmimic.physics.allocation import Allocator
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import frame, to_world, up_axis
from quadmimic.physics.state import LEVELS, State
from quadmimic.simulation.flight import Course, fly, resting_at

ANY_AIRFRAME = (NNControl, GeometricControl)
GOAL = np.array([0.4, -0.3, 2.0])


class Bench:
    """One drone of the twin, flown through `computeControl` with whatever timesteps a test likes."""

    def __init__(self, controller, height=2.0, speeds=None, **departures):
        airframe, self.controller, self.time = controller.airframe, controller, 0.0
        rate_loop = RateLoop.for_airframe(airframe) if controller.output == "rates" else None
        self.plant = Plant(airframe, rate_loop=rate_loop, **departures)
        self.drone = twin.launch(self.plant, State((0.0, 0.0, height)), speeds=speeds)

    def fly(self, timesteps, target=lambda bench: {"target_pos": GOAL}, held=False):
        """[steps, 13]. Each call is told the time since the last, as a measured timestep is."""
        states = []
        for before, after in zip([timesteps[0], *timesteps], timesteps, strict=False):
            state = self.drone.state
            spin = to_world(frame(state.quaternion), state.body_rates)
            values = self.controller.computeControl(before, *state[:3], spin, **target(self))[0]
            command = LEVELS[self.controller.output].of(values.tolist())
            self.drone = twin.step(FLOATS, self.plant, self.drone, command, 1 / after)
            self.drone = self.drone._replace(state=state) if held else self.drone
            self.time += after
            states.append(self.drone.state.flat())
        return np.array(states)


def steady(seconds, rate=100):
    return [1 / rate] * round(seconds * rate)


def distance(states, goal=GOAL):
    return np.linalg.norm(states[:, :3] - goal, axis=1)


def tilt(states):
    return np.degrees(np.arccos(np.clip(up_axis(states[:, 3:7].T)[2], -1, 1)))


@pytest.mark.parametrize("make", ANY_AIRFRAME)
@pytest.mark.parametrize(
    ("airframe", "rate", "output"),
    [("crazyflie21", 100, "rpm"), ("x500", 25, "rpm"), ("f550", 400, "rpm"), ("octocopter", 50, "rates")],
)
def test_a_file_is_all_that_it_needs(make, airframe, rate, output):
    states = Bench(make(airframe=airframe, output=output), mass_factor=1.08).fly(steady(5, rate))
    assert distance(states)[-rate:].max() < 0.004


@pytest.mark.parametrize("name", ["universal", "robust", "agile", "imitation", "geometric", "dslpid"])
@pytest.mark.parametrize("clock", ["jitter", "stalls", "slow"])
def test_time_never_stops_a_flight(name, clock):
    timesteps = {
        "jitter": list(np.random.default_rng(0).normal(1, 0.02, 240) / 48),
        "stalls": [*steady(0.2, 240), 0.025, *steady(2, 240), 0.1, *steady(2.5, 240)],
        "slow": steady(5, 30),
    }[clock]
    states = Bench(load_controller(name)).fly(timesteps)
    assert distance(states)[-20:].max() < 0.05 and tilt(states).max() < 70


@pytest.mark.parametrize("name", ["universal", "agile", "geometric"])
@pytest.mark.parametrize("timestep", [0.2, 10.0])
def test_a_rate_that_cannot_fly_is_refused_at_once_and_never_later(name, timestep, hover):
    controller = load_controller(name)
    with pytest.raises(QuadmimicError, match=f"does not fly at {1 / timestep:g} Hz"):
        controller.computeControlFromState(timestep, hover, GOAL)
    for dt in (1 / 48, timestep):
        assert np.isfinite(controller.computeControlFromState(dt, hover, GOAL)[0]).all()


@pytest.mark.parametrize("make", ANY_AIRFRAME)
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"mass": 0.058}, "lift 1.05 times"),
        ({"inertia": (0.01, 0.01, 0.02)}, "tilt it at 0.74"),
        ({"torque_coefficient": 1e-16}, "yaw it at"),
        ({"thrust_coefficient": 2.88e-8}, "lift 205 times its weight, and the most is 50. Check that thrust_coef"),
        ({"torque_coefficient": 0.025}, "torque_coefficient is in N·m/rpm²"),
        ({"rotors": ((2.8, -2.8), (-2.8, -2.8), (-2.8, 2.8), (2.8, 2.8))}, "Check that rotors are in m"),
        ({"motor_lag": 0.6}, "lag by 0.6 s"),
    ],
)
def test_an_airframe_that_cannot_be_flown_is_refused_with_the_reason(cf2x, make, change, reason):
    with pytest.raises(QuadmimicError, match=reason):
        make(airframe=replace(cf2x, **change))


def test_upstreams_racer_is_not_ours():
    race = enum.Enum("DroneModel", {"RACE": "racer"}).RACE
    for controller in (DSLPIDControl(race), NNControl(race), GeometricControl(drone_model=race)):
        assert (controller.airframe.mass, controller.airframe.spins) == (0.83, (1, -1, 1, -1))
    assert load_airframe("racer").mass == 0.5254


@pytest.mark.parametrize("simulator", ["twin", "pybullet"])
@pytest.mark.parametrize("output", LEVELS)
def test_airframes_that_differ_in_a_batch_fly_as_each_does_alone(simulator, output):
    airframes = [load_airframe(name) for name in ("crazyflie21", "x500", "racer")]

    def flown(airframe, drones):
        targets = np.tile(np.array([*GOAL, 0.3, 0, 0, 0])[:, None], (60, 1, drones))
        course = Course(Plant(airframe), 50, resting_at(np.zeros(drones), 0.0, 2.0, 0.0), targets)
        return fly(NNControl(airframe=airframe, output=output), course, simulator).states[:, :3]

    together = flown(Airframes.of(airframes), 3)
    assert_allclose(together, np.concatenate([flown(each, 1) for each in airframes], axis=2), atol=1e-5)


@pytest.mark.parametrize("make", ANY_AIRFRAME)
def test_a_given_acceleration_is_used_and_a_missing_one_estimated(make):
    def circle(*names):
        def target(bench):
            turn = np.exp(2j * bench.time) * np.array([1, 2j, -4])
            values = {"target_pos": turn[0] - 1, "target_vel": turn[1], "target_acc": turn[2]}
            return {key: [values[key].real, values[key].imag, 2.0 * (key == "target_pos")] for key in names}

        bench = Bench(make(airframe="x500"))
        position = bench.fly(steady(6), target)[-1, :3]
        return np.linalg.norm(position - target(bench)["target_pos"])

    assert circle("target_pos", "target_vel", "target_acc") < 0.005
    assert circle("target_pos", "target_vel") < 0.005
    assert circle("target_pos") > 0.1


@pytest.mark.parametrize("name", ["universal", "robust", "geometric"])
@pytest.mark.parametrize("rate", [48, 240, 1000])
def test_a_noisy_target_velocity_hardly_tilts_it(name, rate):
    noise = iter(np.lib.stride_tricks.sliding_window_view(np.random.default_rng(0).normal(0, 0.002, (9999, 3)), 2, 0))

    def target(bench):
        before, now = next(noise).T
        return {"target_pos": now + np.array([0, 0, 2]), "target_vel": (now - before) * rate}

    assert tilt(Bench(load_controller(name)).fly(steady(4, rate), target)).max() < 15


@pytest.mark.parametrize("name", ["universal", "robust"])
def test_a_velocity_reversal_is_not_overshot(name):
    def target(bench):
        return {"target_pos": bench.drone.state.position, "target_vel": [1.0 if bench.time < 3 else -1.0, 0, 0]}

    speeds = Bench(load_controller(name)).fly(steady(6, 48), target)[:, 7]
    assert speeds.min() > -1.12 and speeds[-1] == pytest.approx(-1, abs=0.03)


@pytest.mark.parametrize("make", ANY_AIRFRAME)
@pytest.mark.parametrize("airframe", ["cf2x", "f550"])
def test_nothing_winds_up_in_a_hand(make, airframe):
    bench, goal = Bench(make(airframe=airframe)), np.array([0.1, 0.0, 2.3])
    bench.fly(steady(20, 50), lambda _: {"target_pos": goal}, held=True)
    states = bench.fly(steady(4, 50), lambda _: {"target_pos": goal})
    assert tilt(states).max() < 35 and (states[:, :3] - goal).max() < 0.25 and distance(states, goal)[-1] < 0.01


@pytest.mark.parametrize("make", ANY_AIRFRAME)
@pytest.mark.parametrize("airframe", ["crazyflie21", "x500"])
def test_it_takes_off_with_rotors_stopped_lands_waits_and_takes_off_again(make, airframe):
    controller = make(airframe=airframe)
    ground = controller.airframe.body_height / 2
    bench = Bench(controller, ground, speeds=(0.0,) * 4)
    for seconds, height in ((4, 1.0), (20, ground - 0.02), (4, 1.0)):
        states = bench.fly(steady(seconds, 50), lambda _, height=height: {"target_pos": [0.01, 0, height]})
        assert states[-1, 2] == pytest.approx(max(height, ground), abs=0.005)
        assert tilt(states).max() < 15 and states[:, 2].max() < 1.15


@pytest.mark.parametrize("make", ANY_AIRFRAME)
@pytest.mark.parametrize("airframe", ["cf2x", "racer", "f550"])
def test_far_targets_are_reached_without_leaning_far(make, airframe):
    for goal in ([12.0, -5.0, 20.0], [-3.0, 3.0, 6.0]):
        states = Bench(make(airframe=airframe), 20.0).fly(steady(9, 50), lambda _, goal=goal: {"target_pos": goal})
        assert tilt(states).max() < 70 and distance(states, goal)[-1] < 0.01 and states[:, 2].min() > goal[2] - 0.3


def test_no_error_gives_exactly_hover_on_any_airframe(hover):
    for name in ("cf2x", "firefly"):
        controller = NNControl(airframe=name)
        # The drone must answer: the estimator would take rounding errors that have no effect for a disturbance.
        Bench(controller, height=hover[2]).fly(steady(2), lambda bench: {"target_pos": hover[:3]})
        rpm = controller.computeControlFromState(0.01, hover, hover[:3])[0]
        assert_allclose(rpm, controller.airframe.hover_rpm, rtol=1e-6)


@pytest.mark.parametrize(("name", "most"), [("cf2x", 0.012), ("x500", 0.006), ("crazyflie_brushless", 0.03)])
def test_universal_tracks_over_a_stiff_rate_loop_that_has_no_limits(name, most):
    controller = NNControl(airframe=name, output="rates")
    airframe = replace(controller.airframe, motor_lag=0.07, falling_lag=0.0)
    loop = RateLoop(Allocator.of(airframe), (200.0,) * 3, integral_rate=0.0, derivative_time=0.0, torque_limit=5.0)
    rig = Rig(controller.for_airframe(airframe), airframe, 100, "twin")
    assert fly_lemniscates(rig, (0.2,), Plant(airframe, rate_loop=loop)).scores["0.2Hz"]["RMSE"] < most
