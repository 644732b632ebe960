"""Drawing drones that differ from their airframe. The defaults are the robustness envelope."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option
from quadmimic.physics.airframe import GRAVITY, Airframe
from quadmimic.physics.plant import Plant, Push


class Draws(NamedTuple):
    """Arrays or tensors, with drones on the last axis."""

    mass_factor: Any
    inertia_factor: Any  # [3, drones]
    drag_factor: Any
    strengths: Any  # [rotors, drones]
    motor_lag: Any  # s
    delay: Any  # control steps
    wind: Any  # [2, drones], N
    noise: Any  # [12, drones], standard deviations of the sensors' errors
    twist_factor: Any
    speed_factor: Any

    def plant(self, airframe: Airframe, floor: bool = True) -> Plant:
        strengths = tuple(self.strengths[rotor] for rotor in range(len(airframe.rotors)))
        inertia = (self.inertia_factor[0], self.inertia_factor[1], self.inertia_factor[2])
        return Plant(
            airframe,
            self.mass_factor,
            inertia,
            self.drag_factor,
            strengths,
            self.twist_factor,
            self.speed_factor,
            self.motor_lag,
            self.delay,
            floor=floor,
        )

    @property
    def push(self) -> Push:
        return Push((self.wind[0], self.wind[1], 0.0))


@dataclass(frozen=True)
class Envelope(Settings):
    motor_lag: float = option(0.08, "s, at most", 0, 1)
    delayed: float = option(0.5, "share of drones whose commands are one control step late", 0, 1)
    mass: tuple[float, float] = option((0.8, 1.3), "least and most, as factors", 0.1, 10)
    inertia: float = option(0.0, "fraction either way, on each axis", 0, 0.9)
    strength: float = option(0.1, "fraction either way, on each motor's thrust and torque", 0, 0.9)
    wind: float = option(0.15, "steady side force at most, as a fraction of the weight", 0, 1)
    noise: float = option(1.0, "× (2 mm on position, 0.02 on velocity and angular velocity)", 0, 100)
    twist: float = option(1.0, "least factor on the yaw torque", 0.01, 1)
    top_speed: float = option(1.0, "least factor on the rotors' top speed", 0.1, 1)

    def check(self) -> None:
        if self.mass[0] > self.mass[1]:
            raise QuadmimicError(f"mass must give its least value first, not {list(self.mass)}.")

    def draw(self, rng: np.random.Generator, airframe: Airframe, width: np.ndarray) -> Draws:
        """A drone for each `width`, from 0 (the airframe itself) to 1 (anywhere in the envelope).

        The envelope is widened to hold the airframe's own motor lag and uncertainty.
        """
        known = airframe.uncertainty

        def around(centre: float, low: float, high: float, *rows: int) -> np.ndarray:
            return centre + width * (rng.uniform(low, high, (*rows, len(width))) - centre)

        mass = min(self.mass[0], 1 / (1 + known.thrust)), max(self.mass[1], 1 / (1 - known.thrust))
        inertia = min(1 - self.inertia, 1 / (1 + known.torque)), max(1 + self.inertia, 1 / (1 - known.torque))
        lag = airframe.motor_lag
        shortest = 0.0 if self.motor_lag > lag else max(0.0, lag - known.motor_lag)
        bearing = rng.uniform(0, 2 * np.pi, len(width))
        return Draws(
            around(1.0, *mass),
            around(1.0, *inertia, 3),
            around(1.0, 1 - known.drag, 1 + known.drag),
            around(1.0, 1 - self.strength, 1 + self.strength, len(airframe.rotors)),
            around(lag, shortest, max(self.motor_lag, lag + known.motor_lag)),
            (rng.random(len(width)) < self.delayed * width).astype(float),
            around(0.0, 0.0, self.wind * airframe.mass * GRAVITY) * np.array([np.cos(bearing), np.sin(bearing)]),
            np.repeat([0.002, 0.0, 0.02, 0.02], 3)[:, None] * self.noise * width,
            *(around(1.0, least, 1.0) if least < 1 else np.ones(len(width)) for least in (self.twist, self.top_speed)),
        )


def upset_starts(rng: np.random.Generator, count: int, max_speed: float, max_spin: float = 0.0) -> np.ndarray:
    """[13, count] at the origin: every attitude alike, and any velocity and spin up to the limits."""

    def directions(size: int) -> np.ndarray:
        vectors = rng.standard_normal((size, count))
        return vectors / np.linalg.norm(vectors, axis=0)

    return np.vstack([
        np.zeros((3, count)),
        directions(4),
        directions(3) * rng.uniform(0, max_speed, count),
        directions(3) * rng.uniform(0, max_spin, count),
    ])  # fmt: skip
