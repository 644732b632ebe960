from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from quadmimic import Conventions, NNControl, QuadmimicError, check_simulator
from quadmimic.maths import FLOATS
from quadmimic.physics import twin
from quadmimic.physics.airframe import GRAVITY, load_airframe
from quadmimic.physics.allocation import Allocator
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import frame, from_euler, to_body, to_world
from quadmimic.physics.state import RotorSpeeds, State

RATE = 80
UPSTREAMS = Conventions()
NED_THROTTLES = Conventions("body", "wxyz", "down", motor_unit="throttle")
MOTORS = (((), "rpm"), ((2, 0, 3, 1), "rad/s"), ((1, 2, 3, 0), "throttle"), ((3, 2, 1, 0), "N"), ((), "throttle"))


class Disguised:
    """The twin, 10 m up and written in other conventions."""

    def __init__(self, plant, conventions=UPSTREAMS, speed=None, yaw=0.0, noise=0.0):
        self.plant, self.conventions, self.noise = plant, conventions, noise
        self.speeds = None if speed is None else (speed,) * len(plant.hover)
        self.start, self.rng = State((0.0, 0.0, 10.0), from_euler(FLOATS, 0, 0, yaw)), np.random.default_rng(0)

    def reset(self):
        self.drone = twin.launch(self.plant, self.start, speeds=self.speeds)
        return self.reading()

    def step(self, commands):
        airframe, unit = self.plant.airframe, self.conventions.motor_unit
        rpm = np.empty(len(airframe.rotors))
        rpm[list(self.conventions.motor_order or range(len(rpm)))] = commands
        if unit == "throttle":
            idle, slope, bend = airframe.thrust_curve
            rpm = rpm.clip(0, 1)
            rpm = airframe.max_rpm * np.sqrt((idle + slope * rpm + bend * rpm**2) / (idle + slope + bend))
        if unit == "N":
            rpm = np.sqrt(rpm.clip(0) / airframe.thrust_coefficient)
        rpm *= 30 / np.pi if unit == "rad/s" else 1
        self.drone = twin.step(FLOATS, self.plant, self.drone, RotorSpeeds.of(rpm.tolist()), RATE)
        return self.reading()

    def reading(self):
        position, quaternion, velocity, spin = self.drone.state
        if self.conventions.angular_velocity == "world":
            spin = to_world(frame(quaternion), spin)
        if self.conventions.velocity == "body":
            velocity = to_body(frame(quaternion), velocity)
        signs = np.array([1, -1, -1, 1] if self.conventions.z_axis == "down" else [1] * 4)
        quaternion = np.roll(quaternion * signs, int(self.conventions.quaternion == "wxyz"))
        velocity, spin = self.rng.normal([velocity, spin], self.noise)
        return position * signs[:3], quaternion, velocity * signs[:3], spin * signs[:3]

    def checked(self, **options):
        return check_simulator(self.reset, self.step, 1 / RATE, **options)

    def final_error(self, controller):
        state = self.reset()
        target = state[0] + 0.4
        for _ in range(5 * RATE):
            commands, error, yaw_error = controller.computeControl(1 / RATE, *state, target, [0, 0, 0.5])
            state = self.step(commands)
        return np.linalg.norm([*error, yaw_error])


@pytest.mark.parametrize(
    "conventions",
    [
        Conventions(axes, order, z_axis, *MOTORS[i % 5], velocity=("world", "body")[i % 3 == 0])
        for i, (axes, order, z_axis) in enumerate(product(("world", "body"), ("xyzw", "wxyz"), ("up", "down")))
    ],
)
def test_conventions_are_found_and_suit_the_model_as_well_as_the_measured_airframe(cf2x, conventions):
    simulator = Disguised(Plant(cf2x, mass_factor=1.2, inertia_factor=(1.25, 1.0, 0.8), motor_lag=0.03), conventions)
    report = simulator.checked()
    assert report.conventions == conventions
    assert report.mass_factor == pytest.approx(1.2, rel=0.02)
    assert report.torque_factors == pytest.approx((0.8, 1.0, 1.25), rel=0.05)
    assert report.motor_lag == pytest.approx(0.03, abs=0.005)
    for controller in (
        NNControl(conventions=report.conventions),
        NNControl("robust", conventions=report.matched_conventions),
        NNControl(airframe=report.airframe, conventions=report.conventions),
    ):
        assert simulator.final_error(controller) < 0.03


def ring(count, mass, arm, lift, lags, seed=0):
    """Rotors at uneven places around the centre of mass, in any order."""
    rng = np.random.default_rng(seed)
    places = rng.permutation(count)
    angles, arms = 2 * np.pi * (places + rng.uniform(-0.1, 0.1, count)) / count, arm * rng.uniform(0.9, 1.1, count)
    max_rpm = 900 / arm * np.sqrt(lift)
    thrust = lift * mass * GRAVITY / count / max_rpm**2
    return replace(
        load_airframe("x500"),
        mass=mass,
        inertia=(mass * arm**2 * np.array([0.2, 0.3, 0.45])).tolist(),
        rotors=np.column_stack([arms * np.cos(angles), arms * np.sin(angles)]).tolist(),
        spins=(1 - 2 * (places % 2)).tolist(),
        thrust_coefficient=thrust,
        torque_coefficient=0.1 * arm * thrust,
        max_rpm=max_rpm,
        motor_lag=lags[0],
        falling_lag=lags[1],
    )


DRONES = {
    "curved throttle, slow to fall": (load_airframe("crazyflie21"), NED_THROTTLES, {"speed": 0.0}),
    "straight throttle": (replace(load_airframe("f550"), thrust_curve=(0, 1, 0)), NED_THROTTLES, {"yaw": np.pi}),
    "newtons, as in MuJoCo": (load_airframe("x2"), Conventions("body", "wxyz", motor_unit="N"), {}),
    "lopsided, by odometry": (
        ring(6, 9.0, 0.5, 2, (0.06, 0.1), 1),
        Conventions("body", motor_unit="N", velocity="body"),
        {"yaw": 2.0},
    ),
    "plus, with no lag": (load_airframe("cf2p"), Conventions(), {}),
    "noisy": (load_airframe("x500"), Conventions(motor_unit="rad/s"), {"noise": 0.02, "yaw": 1.0}),
    "lopsided racer": (ring(4, 0.6, 0.1, 10, (0.02, 0.0)), Conventions("body", motor_unit="throttle"), {}),
    "seven rotors": (ring(7, 3.0, 0.4, 3, (0.05, 0.09)), Conventions(z_axis="down"), {"speed": 0.0}),
    "heavy and slow": (ring(16, 25.0, 1.0, 1.5, (0.2, 0.3)), Conventions(motor_unit="rad/s"), {"speed": 0.0}),
}


@pytest.mark.parametrize(("airframe", "conventions", "options"), DRONES.values(), ids=DRONES)
def test_any_multirotor_is_measured_and_then_flown(airframe, conventions, options, tmp_path):
    simulator = Disguised(Plant(airframe), conventions, **options)
    report = simulator.checked()
    assert replace(report.conventions, motor_order=()) == conventions
    measured = load_airframe(report.save(tmp_path / "mine.toml"))
    assert measured == report.airframe
    found, true = Allocator.of(measured), Allocator.of(airframe)
    assert found.authority == pytest.approx(true.authority, rel=0.1)
    assert found.lift == pytest.approx(true.lift, rel=0.05)
    for each in (lambda it: it.motor_lag, lambda it: it.falling_lag or it.motor_lag):
        assert each(measured) == pytest.approx(each(airframe), rel=0.15, abs=0.007)
    assert simulator.final_error(NNControl(airframe=measured, conventions=report.conventions)) < 0.03


def test_a_delay_counts_as_lag_and_a_given_mass_is_kept(cf2x):
    report = Disguised(Plant(cf2x, motor_lag=0.03, delay=2, max_delay=2)).checked(model="robust", mass=0.027)
    assert report.motor_lag == pytest.approx(0.03 + 2 / RATE, abs=0.005)
    assert report.airframe.mass == 0.027


def test_newtons_show_the_mass_and_a_mass_that_contradicts_them_is_refused():
    simulator = Disguised(Plant(x500 := load_airframe("x500")), Conventions(motor_unit="N"))
    assert simulator.checked().airframe.mass == pytest.approx(x500.mass, rel=0.01)
    with pytest.raises(QuadmimicError, match="Correct the mass"):
        simulator.checked(mass=2 * x500.mass)


@pytest.mark.parametrize(("name", "place"), [("cf2x", 0), ("x500", 3)])
def test_thrust_and_moments_are_refused_as_such(name, place):
    airframe = load_airframe(name)
    simulator = Disguised(Plant(airframe), Conventions(motor_unit="N"))
    effects = np.array(airframe.allocation)
    mixer = np.linalg.inv(effects / effects[0, 0])
    with pytest.raises(QuadmimicError, match=f"Command {place} lifts .* a thrust and three moments"):
        check_simulator(simulator.reset, lambda given: simulator.step(mixer @ np.roll(given, -place)), 1 / RATE)


def test_rotors_that_a_model_cannot_fly_are_reported(cf2x):
    assert "spin the other way" in str(Disguised(Plant(replace(cf2x, spins=(1, -1, 1, -1)))).checked())
    plus = Disguised(Plant(load_airframe("cf2p")))
    with pytest.raises(QuadmimicError, match="do not lie as"):
        plus.checked(model="robust")
    with pytest.raises(QuadmimicError, match=r"airframe=report\.airframe"):
        plus.checked().matched_conventions  # noqa: B018


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p, q, v, w: (p, q, v, np.degrees(w)), "Give rad/s"),
        (lambda p, q, v, w: (p, q, 0 * v, w), "does not fall"),
        (lambda p, q, v, w: (p, q[:3], v, w), "finite position"),
        (lambda p, q, v, w: None, "finite position"),
        (lambda p, q, v, w: {}["typo"], "KeyError: 'typo'"),
    ],
)
def test_a_simulator_that_cannot_be_read_is_refused(cf2x, spoil, message):
    simulator = Disguised(Plant(cf2x))
    with pytest.raises(QuadmimicError, match=message):
        check_simulator(simulator.reset, lambda commands: spoil(*simulator.step(commands)), 1 / RATE)


@pytest.mark.parametrize("option", [{"timestep": 240}, {"timestep": "0.01"}, {"motors": 3}, {"mass": 0}])
def test_bad_options_are_refused_before_any_flight(option):
    with pytest.raises(QuadmimicError, match=f"{next(iter(option))} must be"):
        check_simulator(None, None, **{"timestep": 0.01} | option)
