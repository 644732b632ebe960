"""`robust` flying a figure of eight in two simulators that we did not write.

pip install rotorpy crazyflow
python examples/other_simulators.py [rotorpy] [crazyflow]
"""

import os
import sys

import numpy as np

from quadmimic import NNControl, check_simulator
from quadmimic.simulation.signals import lemniscate

os.environ["SCIPY_ARRAY_API"] = "1"  # crazyflow needs this before RotorPy imports SciPy
RATE, HEIGHT, FREQUENCY = 240, 50.0, 0.1  # Hz, m and Hz


class RotorPy:
    """Its Crazyflie, with aerodynamics."""

    def __init__(self):
        from rotorpy.vehicles.crazyflie_params import quad_params
        from rotorpy.vehicles.multirotor import Multirotor

        self.vehicle = Multirotor(quad_params)

    def reset(self):
        self.state = {**self.vehicle.initial_state, "x": np.array([0, 0, HEIGHT])}
        return [self.state[key] for key in "xqvw"]

    def step(self, commands):
        self.state = self.vehicle.step(self.state, {"cmd_motor_speeds": commands}, 1 / RATE)
        return [self.state[key] for key in "xqvw"]


class Crazyflow:
    """Its Crazyflie 2.x, with rotor speeds as the input."""

    def __init__(self):
        from crazyflow import Sim

        self.sim = Sim(drone="cf2x_L250", dynamics="first_principles", control="rotor_vel", freq=2 * RATE)

    def reset(self):
        self.sim.reset()
        states = self.sim.data.states
        aloft = states.replace(pos=states.pos.at[..., 2].set(HEIGHT), rotor_vel=states.rotor_vel + 19_500)
        self.sim.data = self.sim.data.replace(states=aloft)
        return self.reading()

    def step(self, commands):
        self.sim.rotor_vel_control(commands[None, None])
        self.sim.step(2)
        return self.reading()

    def reading(self):
        states = self.sim.data.states
        return [np.array(each)[0, 0] for each in (states.pos, states.quat, states.vel, states.ang_vel)]


times = np.arange(round(3 / FREQUENCY * RATE)) / RATE
path = np.vstack([lemniscate(times, 1.0, FREQUENCY), np.full(len(times), HEIGHT)])
for name in sys.argv[1:] or ("rotorpy", "crazyflow"):
    simulator = {"rotorpy": RotorPy, "crazyflow": Crazyflow}[name]()
    report = check_simulator(simulator.reset, simulator.step, 1 / RATE)
    controller, state, errors = NNControl(conventions=report.matched_conventions), simulator.reset(), []
    for target, velocity in zip(path.T, np.gradient(path, times, axis=1).T, strict=True):
        commands, error, _ = controller.computeControl(1 / RATE, *state, target, target_vel=velocity)
        state = simulator.step(commands)
        errors.append(np.linalg.norm(error))
    laps = np.array(errors[len(errors) // 3 :])
    print(f"{name}\n{report}\nLaps two and three: RMSE {np.sqrt(np.mean(laps**2)):.4f} m, largest {laps.max():.4f} m\n")
