"""Drawing multirotors of every kind. A controller that speaks in accelerations sees neither mass nor size."""

import math

import numpy as np

from quadmimic.physics.airframe import GRAVITY, SQUARE_LAW, Airframes, Prior
from quadmimic.physics.layouts import allocation_of

LIFT = (1.3, 12.0)  # thrust over weight
TILT_AUTHORITY = (10.0, 1200.0)  # rad/s²
PITCH_SHARE, YAW_SHARE = (0.65, 1.5), (0.02, 0.8)  # of roll's authority
RISING_LAG, LONGEST_FALLING_LAG = (0.008, 0.2), 0.3  # s
LAG_FREE, LOPSIDED, SKEWED = 0.27, 0.6, 0.3  # shares with no stated lag, another falling one, and an uneven layout
# Drones that are both nimble and free of lag are a corner of those ranges, but what many simulators offer.
NIMBLE, NIMBLE_AUTHORITY, NIMBLE_YAW_SHARE = 0.6, (150.0, 1000.0), (0.3, 0.9)
EVEN_LAGS = 0.35  # share whose lag is drawn uniformly, as slow motors are the hardest to fly
HOVER_RPM = 1.0


def log_uniform(rng: np.random.Generator, limits: tuple[float, float], shape: int | tuple[int, ...]) -> np.ndarray:
    return np.exp(rng.uniform(math.log(limits[0]), math.log(limits[1]), shape))


def random_quadrotors(rng: np.random.Generator, count: int) -> Airframes:
    """Of 1 kg with arms of 1 m. More rotors would change only the allocation, which is not learnt."""
    one, skewed = np.ones(count), rng.random(count) < SKEWED
    bearings = (np.arange(4)[:, None] + np.where(rng.random(count) < 0.75, 0.5, rng.random(count))) * math.pi / 2
    bearings = bearings + skewed * rng.uniform(-0.15, 0.15, (4, count))
    arms = 1 + skewed * rng.uniform(-0.08, 0.08, (4, count))
    rotors = tuple(zip(arms * np.cos(bearings), arms * np.sin(bearings), strict=True))

    lag_free = rng.random(count) < LAG_FREE
    nimble = lag_free & (rng.random(count) < NIMBLE)
    authority = np.where(nimble, log_uniform(rng, NIMBLE_AUTHORITY, count), log_uniform(rng, TILT_AUTHORITY, count))
    yaw_share = np.where(nimble, log_uniform(rng, NIMBLE_YAW_SHARE, count), log_uniform(rng, YAW_SHARE, count))
    roll_inertia = GRAVITY * math.sqrt(0.5) / authority
    pitch_inertia = roll_inertia / log_uniform(rng, PITCH_SHARE, count)
    yaw_inertia = (roll_inertia + pitch_inertia) * rng.uniform(0.6, 1.0, count)
    twist = authority * yaw_share * yaw_inertia / GRAVITY

    evenly = rng.random(count) < EVEN_LAGS
    rising = np.where(evenly, rng.uniform(*RISING_LAG, count), log_uniform(rng, RISING_LAG, count)) * ~lag_free
    falling = np.minimum(rising * log_uniform(rng, (0.7, 6.0), count), LONGEST_FALLING_LAG)
    lift = np.maximum(log_uniform(rng, (1.0, LIFT[1] / LIFT[0]), count) ** rng.uniform(0.5, 1, count), 1) * LIFT[0]
    return Airframes(
        mass=one,
        inertia=(roll_inertia, pitch_inertia, yaw_inertia),
        rotors=rotors,
        allocation=allocation_of(rotors, (1, -1, 1, -1), twist),
        thrust_coefficient=one * GRAVITY / 4 / HOVER_RPM**2,
        hover_rpm=one * HOVER_RPM,
        max_rpm=HOVER_RPM * np.sqrt(lift * np.where(skewed, 1.15, 1.0)),  # some rotors of those bear more
        motor_lag=rising,
        falling_lag=falling * (rng.random(count) < LOPSIDED),
        thrust_curve=(0 * one, 0 * one, SQUARE_LAW[2] * one),
        linear_drag=(0 * one,) * 3,
        rotor_drag=(0 * one,) * 3,
        rotor_radius=0 * one,
        body_radius=one,
        body_height=one / 4,
        has_rotor_speeds=one,
        prior=Prior(*(0 * one,) * 4),
    )
