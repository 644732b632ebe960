"""NNControl in a simulator of your own. This one is north-east-down, with wxyz, body rates and rad/s."""

import numpy as np

from quadmimic import NNControl, check_simulator

TIMESTEP = 1 / 480  # s; NNControl holds each command until its next is due


class Simulator:
    MASS, INERTIA = 0.030, np.array([1.6e-5, 1.6e-5, 2.6e-5])  # kg and kg·m²
    THRUST, TWIST, LAG = 2.88e-8, 0.025, 0.02  # N/(rad/s)², m and s
    ROTORS = 0.028 * np.array([[1, -1], [1, 1], [-1, 1], [-1, -1]])  # m, forward and right
    SPINS = np.array([-1, 1, -1, 1])

    def reset(self):
        self.position, self.velocity = np.array([0.0, 0.0, -20.0]), np.zeros(3)
        self.quaternion, self.rates = np.array([1.0, 0.0, 0.0, 0.0]), np.zeros(3)
        self.speeds = np.full(4, 1600.0)
        return self.position, self.quaternion, self.velocity, self.rates

    def step(self, commands):
        self.speeds = self.speeds + (commands - self.speeds) * TIMESTEP / self.LAG
        thrusts = self.THRUST * self.speeds**2
        w, x, y, z = self.quaternion
        down = np.array([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)])
        torque = np.array([-self.ROTORS[:, 1], self.ROTORS[:, 0], self.TWIST * self.SPINS]) @ thrusts
        self.velocity = self.velocity + TIMESTEP * ([0, 0, 9.81] - down * thrusts.sum() / self.MASS)
        self.rates = self.rates + TIMESTEP * (torque - np.cross(self.rates, self.INERTIA * self.rates)) / self.INERTIA
        self.position = self.position + TIMESTEP * self.velocity
        turned = (
            self.quaternion + TIMESTEP / 2 * np.array([[-x, -y, -z], [w, -z, y], [z, w, -x], [-y, x, w]]) @ self.rates
        )
        self.quaternion = turned / np.linalg.norm(turned)
        return self.position, self.quaternion, self.velocity, self.rates


simulator = Simulator()
report = check_simulator(simulator.reset, simulator.step, TIMESTEP)
print(report)

controller = NNControl(airframe=report.airframe, conventions=report.conventions)
state, target = simulator.reset(), np.array([1.0, 0.5, -21.0])
for _ in range(round(5 / TIMESTEP)):
    commands, position_error, yaw_error = controller.computeControl(TIMESTEP, *state, target, [0, 0, 0.5])
    state = simulator.step(commands)
print(f"Final error: {np.linalg.norm(position_error):.4f} m")
