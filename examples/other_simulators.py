"""A figure of eight in two simulators that we did not write, with no file: the drone is measured, and then flown.

pip install rotorpy crazyflow
python examples/other_simulators.py [rotorpy] [crazyflow]

Each controller flies by rotor speeds, and by thrust and body rates through the simulator's own rate loop.
"""

import os
import sys
from dataclasses import replace
from itertools import product

import numpy as np

from quadmimic import GeometricControl, NNControl, check_simulator
from quadmimic.paths.signals import lemniscate

os.environ["SCIPY_ARRAY_API"] = "1"  # crazyflow needs this before RotorPy imports SciPy
RATE, HEIGHT, FREQUENCY = 100, 50.0, 0.2  # Hz, m and Hz


class RotorPy:
    """Its Crazyflie, with aerodynamics."""

    def __init__(self, output):
        from rotorpy.vehicles.crazyflie_params import quad_params
        from rotorpy.vehicles.multirotor import Multirotor

        self.output, self.mass = output, quad_params["mass"]
        self.vehicle = Multirotor(
            quad_params, control_abstraction="cmd_motor_speeds" if output == "rpm" else "cmd_ctbr"
        )

    def reset(self):
        self.state = {**self.vehicle.initial_state, "x": np.array([0, 0, HEIGHT])}
        return [self.state[key] for key in "xqvw"]

    def step(self, commands):
        by_rates = {"cmd_thrust": commands[0], "cmd_w": commands[1:]}
        control = {"cmd_motor_speeds": commands} if self.output == "rpm" else by_rates
        self.state = self.vehicle.step(self.state, control, 1 / RATE)
        return [self.state[key] for key in "xqvw"]


class Crazyflow:
    """Its Crazyflie 2.x."""

    def __init__(self, output):
        from crazyflow import Sim

        control = "rotor_vel" if output == "rpm" else "body_rate"
        self.output, self.sim = output, Sim(drone="cf2x_L250", dynamics="first_principles", control=control)
        self.mass = self.sim.data.params.mass.item()

    def reset(self):
        self.sim.reset()
        states, controls = self.sim.data.states, self.sim.data.controls
        aloft = states.replace(pos=states.pos.at[..., 2].set(HEIGHT), rotor_vel=states.rotor_vel + 19_500)
        if loop := controls.body_rate:  # it also levels the drone, unless these gains are zero, as its docs advise
            unlevelled = {name: 0 * loop.params[name] for name in ("kR", "ki_m")}
            controls = controls.replace(body_rate=loop.replace(params=loop.params | unlevelled))
        self.sim.data = self.sim.data.replace(states=aloft, controls=controls)
        return self.reading()

    def step(self, commands):
        if self.output == "rpm":
            self.sim.rotor_vel_control(commands[None, None])
        else:
            self.sim.body_rate_control(np.roll(commands, -1)[None, None])  # it takes the thrust last
        self.sim.step(self.sim.freq // RATE)
        return self.reading()

    def reading(self):
        states = self.sim.data.states
        return [np.array(each)[0, 0] for each in (states.pos, states.quat, states.vel, states.ang_vel)]


def track(controller, simulator):
    """The distance from the path, in m, over laps two and three."""
    times = np.arange(round(3 / FREQUENCY * RATE)) / RATE
    path = np.vstack([lemniscate(times, 1.0, FREQUENCY), np.full(len(times), HEIGHT)])
    state, errors = simulator.reset(), []
    for target, velocity in zip(path.T, np.gradient(path, times, axis=1, edge_order=2).T, strict=True):
        commands, error, _ = controller.computeControl(1 / RATE, *state, target, target_vel=velocity)
        state = simulator.step(commands)
        errors.append(np.linalg.norm(error))
    return np.array(errors[len(errors) // 3 :])


if __name__ == "__main__":
    for name in sys.argv[1:] or ("rotorpy", "crazyflow"):
        kind = {"rotorpy": RotorPy, "crazyflow": Crazyflow}[name]
        simulators = {output: kind(output) for output in ("rpm", "rates")}
        by_speeds = simulators["rpm"]
        report = check_simulator(by_speeds.reset, by_speeds.step, 1 / RATE, mass=by_speeds.mass)
        print(f"{name}\n{report}")
        conventions = replace(report.conventions, thrust_unit="N")
        for output, Control in product(simulators, (NNControl, GeometricControl)):
            laps = track(Control(airframe=report.airframe, output=output, conventions=conventions), simulators[output])
            print(f"{Control.__name__}, {output}: RMSE {np.sqrt(np.mean(laps**2)):.4f} m, largest {laps.max():.4f} m")
