"""RAPTOR beside `universal` and `geometric`, in RAPTOR's own simulator and on the ranges that it was trained for.

pip install l2f foundation-policy
python benchmarks/raptor.py [airframes] [seed]

RAPTOR knows only that a drone is an X quadrotor, and the order of its motors. Ours fly twice: told just that layout,
and told the airframe with the mass and the inertia wrong. All command throttles.
"""

import json
import math
import sys
from dataclasses import replace

import l2f
import numpy as np
from foundation_policy import Raptor

from quadmimic import Conventions, GeometricControl, NNControl
from quadmimic.physics.airframe import Airframe

RATE, SECONDS, GRAVITY = 100, 5, 9.81  # l2f's
CURVE = np.array([0.00353, 0.01437, 0.09223])  # thrust against throttle
CORNERS, SPINS = np.array([[1, -1], [-1, -1], [-1, 1], [1, 1]]), (-1, 1, -1, 1)  # in l2f's order of motors
# l2f's Crazyflie, whose shape every drone has: kg, m and the three inertias over roll's.
CRAZYFLIE_MASS, CRAZYFLIE_ARM, INERTIA_SHARES = 0.0306, 0.028, np.array([1.0, 1.024, 1.854])
MAX_RPM = 10_000.0  # any will do, as commands are throttles
MASS_ERROR, INERTIA_ERROR = 0.15, 0.25  # at most, in what ours are told
LOST = 1.0  # m
CONVENTIONS = Conventions(angular_velocity="body", quaternion="wxyz", motor_unit="throttle")


def draw_drone(rng):
    """An airframe, and the standard deviation in N of a constant force on it."""
    mass, lift = rng.uniform(*np.cbrt([0.02, 5.0])) ** 3, rng.uniform(1.5, 5.0)
    arm, thrust = CRAZYFLIE_ARM * (mass / CRAZYFLIE_MASS) ** (1 / 3), lift * mass * GRAVITY / 4
    airframe = Airframe(
        mass=mass,
        inertia=(INERTIA_SHARES * math.sqrt(2) * arm * thrust / rng.uniform(40, 1200)).tolist(),
        rotors=(arm * CORNERS).tolist(),
        spins=SPINS,
        thrust_coefficient=thrust / MAX_RPM**2,
        torque_coefficient=rng.uniform(0.005, 0.05) * thrust / MAX_RPM**2,
        max_rpm=MAX_RPM,
        motor_lag=rng.uniform(0.03, 0.1),
        falling_lag=rng.uniform(0.03, 0.3),
        thrust_curve=(CURVE * thrust / CURVE.sum()).tolist(),
    )
    return airframe, rng.uniform(0, 0.3 * (lift - 1)) * lift * mass / 3


def misstated(airframe, rng):
    return replace(
        airframe,
        mass=airframe.mass * (1 + rng.uniform(-MASS_ERROR, MASS_ERROR)),
        inertia=(airframe.inertia * (1 + rng.uniform(-INERTIA_ERROR, INERTIA_ERROR, 3))).tolist(),
    )


class Simulator:
    """One drone in l2f. Its start and its force depend on the seed alone."""

    def __init__(self, airframe, force, seed):
        self.device, self.rng, environment, parameters = l2f.Device(), l2f.Rng(), l2f.Environment(), l2f.Parameters()
        self.world, self.state, self.next_state = (self.device, environment, parameters), l2f.State(), l2f.State()
        l2f.initialize_rng(self.device, self.rng, seed)
        l2f.initialize_environment(self.device, environment)
        l2f.initial_parameters(*self.world)
        table = json.loads(l2f.parameters_to_json(*self.world))
        table["dynamics"] |= {
            "mass": airframe.mass,
            "J": np.diag(airframe.inertia).tolist(),
            "J_inv": np.diag(np.reciprocal(airframe.inertia)).tolist(),
            "rotor_positions": [[x, y, 0.0] for x, y in airframe.rotors],
            "rotor_thrust_coefficients": [airframe.thrust_curve] * 4,
            "rotor_torque_constants": [airframe.torque_coefficient / airframe.thrust_coefficient] * 4,
            "rotor_time_constants_rising": [airframe.motor_lag] * 4,
            "rotor_time_constants_falling": [airframe.falling_lag] * 4,
        }
        table["disturbances"]["random_force"]["std"] = force
        table["mdp"]["init"]["guidance"] = 0.0  # the share of flights that start at rest on the target
        l2f.parameters_from_json(self.device, environment, json.dumps(table), parameters)
        l2f.sample_initial_state(*self.world, self.state, self.rng)

    def reading(self):
        state = self.state
        return np.concatenate([state.position, state.orientation, state.linear_velocity, state.angular_velocity])

    def observation(self):
        """RAPTOR's inputs: position, rotation matrix, velocity, body rates and its last action."""
        seen = l2f.Observation()
        l2f.observe(*self.world, self.state, seen, self.rng)
        return seen.observation[:22]

    def step(self, action):
        l2f.step(*self.world, self.state, action, self.next_state, self.rng)
        self.state, self.next_state = self.next_state, self.state


def raptor():
    policy = Raptor()
    policy.reset()
    return lambda simulators, _: policy.evaluate_step(np.array([each.observation() for each in simulators], np.float32))


def ours(controller):
    def act(_, readings):
        throttles, *_ = controller.computeControl(1 / RATE, *np.split(readings, [3, 7, 10], axis=1), np.zeros(3))
        return 2 * throttles - 1

    return act


def fly(act, simulators):
    """[steps, drones]: the distance from the origin, in m."""
    distances = []
    for _ in range(SECONDS * RATE):
        readings = np.array([each.reading() for each in simulators], float)
        distances.append(np.linalg.norm(readings[:, :3], axis=1))
        for each, action in zip(simulators, act(simulators, readings).tolist(), strict=True):
            each.step(action)
    return np.array(distances)


def main(count=200, seed=0):
    rng = np.random.default_rng(seed)
    drones = [draw_drone(rng) for _ in range(count)]
    told = [misstated(airframe, rng) for airframe, _ in drones]
    seeds = rng.integers(2**31, size=count).tolist()
    layout = Airframe.from_table({"rotors": CORNERS.tolist(), "spins": SPINS})
    pilots = {"raptor": raptor()}
    for knowledge, airframe in (("layout alone", layout), ("told", told)):
        pilots[f"universal, {knowledge}"] = ours(NNControl(airframe=airframe, conventions=CONVENTIONS))
        pilots[f"geometric, {knowledge}"] = ours(GeometricControl(airframe, conventions=CONVENTIONS))
    print(f"{count} airframes. The last second's mean error, and the flight's largest, in mm.")
    print(f"{'':<24}{'median':>10}{'90%':>10}{'worst':>10}{'lost':>6}{'median of largest':>20}")
    for name, act in pilots.items():
        distances = fly(act, [Simulator(*drone, its) for drone, its in zip(drones, seeds, strict=True)])
        median, most, worst = 1000 * np.percentile(distances[-RATE:].mean(axis=0), [50, 90, 100])
        lost, largest = np.count_nonzero(~(distances[-1] < LOST)), 1000 * np.median(distances.max(axis=0))
        print(f"{name:<24}{median:>10.2f}{most:>10.2f}{worst:>10.1f}{lost:>6}{largest:>20.0f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
