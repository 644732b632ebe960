"""The paper's two kinds of disturbance: forces and torques, and brief offsets of the measured state."""

import numpy as np

from quadmimic.physics.airframe import GRAVITY, Airframe

PUSH_SECONDS, OFFSET_SECONDS = 0.25, 1 / 24
MAX_FORCE = 0.3  # of the weight
MAX_TORQUE = 8.0  # rad/s² that it would cause

# For a disturbance on x, y, z or yaw: its channel of `Course.sensor_errors` and its largest size.
# They are pitch and roll in rad, vertical velocity in m/s, and yaw in rad.
OFFSETS = ((4, 0.4), (3, 0.4), (8, 1.0), (5, 1.0))


def largest_push(airframe: Airframe) -> np.ndarray:
    """[6]: the dataset's largest force (N) and torque (N·m) on each axis."""
    # A heavy airframe may have little yaw authority: no push takes more than 5% of hover speed to resist.
    acceleration = np.minimum(MAX_TORQUE, 0.05 * airframe.hover_rpm * airframe.agility)
    return np.array([*[MAX_FORCE * airframe.mass * GRAVITY] * 3, *acceleration * airframe.inertia])


def pulses(rng: np.random.Generator, steps: int, rate: int, seconds: float, mean_gap: float) -> np.ndarray:
    """[steps]: pulses of `seconds` each and of sizes within ±1, `mean_gap` seconds apart on average."""
    signal, width = np.zeros(steps), max(1, round(seconds * rate))
    for start in rng.integers(0, steps, rng.poisson(steps / rate / mean_gap)):
        signal[start : start + width] = rng.uniform(-1, 1)
    return signal
