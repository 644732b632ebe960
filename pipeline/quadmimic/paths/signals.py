"""Reference signals for one axis: the families of the paper's Table 10, and its lemniscate."""

import math
from collections.abc import Callable

import numpy as np

from quadmimic.physics.state import Reference

Rng = np.random.Generator
Signal = Callable[[Rng, np.ndarray], np.ndarray]  # times in s -> values that start at 0, within about ±1

PATH_TONES, PATH_FREQUENCIES = 3, (0.17, 0.65)  # on each axis; and Hz, of the middle one
ABRUPT_PATHS = 0.3  # the share that leave a drone at rest behind
PATH_EASING, PATH_SPEED, PATH_YAW_RATE = 1.0, 6.0, 2.5  # s; and at most, in m/s and rad/s


def _segments(rng: Rng, times: np.ndarray, shortest: float = 1.5, longest: float = 7.0) -> np.ndarray:
    """For each time, which of a run of random intervals it is in."""
    ends = np.cumsum(rng.uniform(shortest, longest, int(times[-1] / shortest) + 1))
    return np.searchsorted(ends, times)


def _sizes(rng: Rng, count: int) -> np.ndarray:
    """Either sign, with small sizes commoner than large ones, as fine control is the harder to learn."""
    return rng.choice([-1.0, 1.0], count) * rng.uniform(0.2, 1.0, count) ** 2


def null(rng: Rng, times: np.ndarray) -> np.ndarray:
    return np.zeros_like(times)


def step(rng: Rng, times: np.ndarray) -> np.ndarray:
    """Random steps, each followed by a return to zero."""
    segment = _segments(rng, times)
    return _sizes(rng, segment[-1] + 1)[segment] * (segment % 2)


def staggered_steps(rng: Rng, times: np.ndarray) -> np.ndarray:
    segment = _segments(rng, times, 1.0, 5.0)
    levels = [0.0]
    for size in _sizes(rng, segment[-1]):
        levels.append(levels[-1] + (size if abs(levels[-1] + size) < 1 else -size))
    return np.array(levels)[segment]


def noise(rng: Rng, times: np.ndarray) -> np.ndarray:
    """Low-frequency noise, as a sum of slow sinusoids."""
    frequencies = rng.uniform(0.02, 0.5, (6, 1))
    return rng.normal(0, 0.18, 6) @ np.sin(math.tau * frequencies * times)


def sinusoid(rng: Rng, times: np.ndarray) -> np.ndarray:
    return _sizes(rng, 1) * np.sin(math.tau * rng.uniform(0.05, 0.4) * times)


def staggered_sinusoid(rng: Rng, times: np.ndarray) -> np.ndarray:
    """A sinusoid held in stairs, every other one of which returns to zero."""
    segment = _segments(rng, times, 1.0, 3.0)
    return rng.uniform(0.3, 1.0) * np.sin(rng.uniform(0.2, 0.7) * segment) * (segment % 2)


def chirp(rng: Rng, times: np.ndarray) -> np.ndarray:
    final_frequency = rng.uniform(0.4, 0.8)
    return rng.uniform(0.15, 0.4) * np.sin(math.pi * final_frequency * times**2 / times[-1])


def ramp(rng: Rng, times: np.ndarray) -> np.ndarray:
    """Out and back at a steady speed of up to 2 a second, which is how a far target is approached."""
    speed, leg = rng.uniform(0.5, 2.0), rng.uniform(1.5, 3.0)
    return speed * np.clip(1.5 * leg - np.abs(times % (4 * leg) - 2 * leg), 0, leg)


def figure_eight(rng: Rng, times: np.ndarray) -> np.ndarray:
    return lemniscate(times, rng.uniform(0.2, 0.7), rng.uniform(0.05, 0.15))[rng.integers(2)]


def exponential(rng: Rng, times: np.ndarray) -> np.ndarray:
    return _sizes(rng, 1) * -np.expm1(-times / rng.uniform(0.5, 5.0))


def fast_path(rng: Rng, times: np.ndarray, acceleration: float) -> np.ndarray:
    """[4, steps]: a smooth, wandering x, y, z and yaw that peaks at `acceleration` m/s². Some start at speed."""
    eased = times - (rng.random() > ABRUPT_PATHS) * PATH_EASING * np.tanh(times / PATH_EASING)
    centre = math.exp(rng.uniform(*np.log(PATH_FREQUENCIES)))
    rates = math.tau * centre * np.exp(rng.uniform(-0.7, 0.7, (4, PATH_TONES, 1)))
    tones = np.sin(rates * eased + rng.uniform(0, math.tau, rates.shape))
    sizes = rng.uniform(0.3, 1.0, rates.shape) ** 3 * np.array([1.0, 1.0, rng.uniform(0, 0.5), 1.0])[:, None, None]
    pose = (sizes * tones / rates**2).sum(axis=1)
    accelerations, velocities = (sizes * tones).sum(axis=1), np.gradient(pose, times, axis=1)
    most_acceleration, most_speed = (np.linalg.norm(each[:3], axis=0).max() for each in (accelerations, velocities))
    pose[:3] *= min(acceleration / most_acceleration, PATH_SPEED / most_speed)
    pose[3] *= rng.integers(2) * rng.uniform(0, PATH_YAW_RATE) / np.abs(velocities[3]).max()
    return pose - pose[:, :1]


def with_derivatives(pose: np.ndarray, rate: float) -> np.ndarray:
    """[steps, 16, ...] of `REFERENCE_COLUMNS`, from a smooth x, y, z and yaw [steps, 4, ...] at `rate` Hz."""

    motion = [pose]
    for _ in ("velocity", "acceleration", "jerk"):
        motion.append(np.gradient(motion[-1], 1 / rate, axis=0, edge_order=2))
    return np.stack(Reference.of_motion(each.swapaxes(0, 1) for each in motion).flat(), axis=1)


def lemniscate(times: np.ndarray, amplitude: float, frequency: float) -> np.ndarray:
    """[2, steps]: the paper's equation 20 with Ψ = π/2, so that it starts at its centre."""
    phase = math.tau * frequency * times + math.pi / 2
    x = amplitude * math.sqrt(2) * np.cos(phase) / (np.sin(phase) ** 2 + 1)
    return np.array([x, x * np.sin(phase)])


# Table 10: how many of the paper's 168 flights use each family on x, y, z and yaw.
# Its "others" are shared evenly between the last three.
FAMILIES: dict[str, tuple[Signal, tuple[float, ...]]] = {
    "null": (null, (46, 56, 44, 99)),
    "step": (step, (61, 63, 66, 53)),
    "staggered_steps": (staggered_steps, (23, 17, 20, 3)),
    "noise": (noise, (7, 8, 19, 4)),
    "sinusoid": (sinusoid, (15, 6, 11, 4)),
    "staggered_sinusoid": (staggered_sinusoid, (9, 10, 3, 1)),
    "chirp": (chirp, (2, 2, 0, 0)),
    "ramp": (ramp, (5 / 3, 2, 5 / 3, 4 / 3)),
    "lemniscate": (figure_eight, (5 / 3, 2, 5 / 3, 4 / 3)),
    "exponential": (exponential, (5 / 3, 2, 5 / 3, 4 / 3)),
}
STEPPED = frozenset({"step", "staggered_steps", "staggered_sinusoid"})  # these have no velocity to give
KINKED = STEPPED | {"ramp"}  # nor these an acceleration


def apportion(count: int, weights: np.ndarray) -> np.ndarray:
    """`count` indices in proportion to `weights`, so that no rare family is left out by chance."""
    return np.searchsorted(np.cumsum(weights) / np.sum(weights), (np.arange(count) + 0.5) / count)
