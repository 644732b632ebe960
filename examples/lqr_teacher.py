"""A teacher of your own: an LQR about hover.

From the checkout: quadmimic dataset --teacher examples.lqr_teacher:LQR
"""

import numpy as np
from scipy.linalg import expm, solve_discrete_are

from quadmimic.physics.airframe import GRAVITY

MAX_ERROR = 0.8  # m and rad, as far as the networks see


class LQR:
    def __init__(self, airframe, rate):
        """quadmimic passes `airframe` and `rate` to a class that names them."""
        self.airframe, rotors = airframe, len(airframe.rotors)
        # The state is position, attitude, velocity and rates, turned to the heading.
        # The input is each rotor's thrust over that of hover, less 1.
        system = np.zeros((12 + rotors, 12 + rotors))
        system[:6, 6:12] = np.eye(6)
        system[6, 4], system[7, 3] = GRAVITY, -GRAVITY
        hover_thrust = airframe.mass * GRAVITY / rotors
        system[8:12, 12:] = (
            hover_thrust * np.array(airframe.allocation) / np.array([airframe.mass, *airframe.inertia])[:, None]
        )
        a, b = np.split(expm(system / rate)[:12], [12], axis=1)
        q, r = np.diag([4, 4, 8, 2, 2, 1, 0.6, 0.6, 0.6, 0.02, 0.02, 0.02]), 2 * np.eye(rotors)
        cost = solve_discrete_are(a, b, q, r)
        self.gain = np.linalg.solve(r + b.T @ cost @ b, b.T @ cost @ a)

    def reset(self):
        """An LQR has no memory."""

    def computeControlFromState(self, control_timestep, state, target_pos, target_rpy, target_vel):
        roll, pitch, yaw = state[7:10]
        to_heading = np.array([[np.cos(yaw), np.sin(yaw), 0], [-np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
        error, yaw_error = target_pos - state[:3], (target_rpy[2] - yaw + np.pi) % (2 * np.pi) - np.pi
        limited = error * MAX_ERROR / max(np.linalg.norm(error), MAX_ERROR)
        attitude = [-roll, -pitch, np.clip(yaw_error, -MAX_ERROR, MAX_ERROR)]
        errors = [to_heading @ limited, attitude, to_heading @ (target_vel - state[10:13]), -to_heading @ state[13:16]]
        rpm = self.airframe.hover_rpm * np.sqrt(np.maximum(1 + self.gain @ np.concatenate(errors), 0.1))
        return np.minimum(rpm, self.airframe.max_rpm), error, yaw_error
