"""Drawing drones that differ from their airframe. The defaults are the robustness envelope."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option
from quadmimic.maths import Number, Rotors, Vector
from quadmimic.maths.tracing import map_leaves
from quadmimic.physics.airframe import GRAVITY, AnyAirframe, Uncertainty
from quadmimic.physics.plant import Plant, Push

NEAR_LAG = (0.6, 1.5)
NOISE = np.repeat([0.002, 0.0, 0.02, 0.02], 3)  # m, rad, m/s and rad/s, as in `sensors.with_errors`


class Draws(NamedTuple):
    """Every number is `[drones]`."""

    mass_factor: Number
    inertia_factor: Vector
    drag_factor: Number
    strengths: Rotors
    motor_lag: Number  # s
    delay: Number  # control steps
    wind: tuple[Number, Number]  # N
    noise: tuple[Number, ...]  # standard deviations of the sensors' 12 errors
    twist_factor: Number
    speed_factor: Number

    def plant(self, airframe: AnyAirframe, floor: bool = True) -> Plant:
        names = set(self._fields) - {"wind", "noise"}
        return Plant(airframe, floor=floor, **{name: getattr(self, name) for name in names})

    def undisturbed(self, which: np.ndarray) -> Draws:
        """With nothing that would move those drones out of a hover. Their lag, delay and inertia stay as drawn."""
        changes = {"mass_factor": 1.0, "strengths": 1.0, "wind": 0.0, "noise": 0.0}
        return self._replace(
            **{
                name: map_leaves(partial(np.where, which, value), getattr(self, name))
                for name, value in changes.items()
            }
        )

    @property
    def push(self) -> Push:
        return Push((*self.wind, 0.0))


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
    near_stated_lag: float = option(0.0, "share of drones whose lag is within × 0.6 to 1.5 of the airframe's", 0, 1)
    weakened: float = option(1.0, "share of drones that twist and top_speed apply to", 0, 1)

    def check(self) -> None:
        if self.mass[0] > self.mass[1]:
            raise QuadmimicError(f"mass must give its least value first, not {list(self.mass)}.")

    def draw(
        self, rng: np.random.Generator, airframe: AnyAirframe, width: np.ndarray, known: Uncertainty | None = None
    ) -> Draws:
        """A drone for each `width`, from 0 (the airframe itself) to 1 (anywhere in the envelope).

        The envelope is widened to hold the airframe's own motor lag and uncertainty.
        """
        known, count = known or getattr(airframe, "uncertainty", Uncertainty()), len(width)

        def around(centre: Number, low: Number, high: Number, *rows: int) -> Number:
            values = centre + width * (rng.uniform(low, high, (*rows, count)) - centre)
            return tuple(values) if rows else values

        def weakened(least: float) -> np.ndarray:
            return (
                np.where(rng.random(count) < self.weakened, around(1.0, least, 1.0), 1.0)
                if least < 1
                else 1 + 0 * width
            )

        mass = min(self.mass[0], 1 / (1 + known.thrust)), max(self.mass[1], 1 / (1 - known.thrust))
        inertia = min(1 - self.inertia, 1 / (1 + known.torque)), max(1 + self.inertia, 1 / (1 - known.torque))
        lag = airframe.motor_lag
        shortest = np.where(self.motor_lag > lag, 0.0, np.maximum(0.0, lag - known.motor_lag))
        bearing = rng.uniform(0, 2 * np.pi, count)
        draws = Draws(
            around(1.0, *mass),
            around(1.0, *inertia, 3),
            around(1.0, 1 - known.drag, 1 + known.drag),
            around(1.0, 1 - self.strength, 1 + self.strength, len(airframe.rotors)),
            around(lag, shortest, np.maximum(self.motor_lag, lag + known.motor_lag)),
            (rng.random(count) < self.delayed * width).astype(float),
            tuple(around(0.0, 0.0, self.wind * airframe.mass * GRAVITY) * np.array([np.cos(bearing), np.sin(bearing)])),
            tuple(NOISE[:, None] * self.noise * width),
            weakened(self.twist),
            weakened(self.top_speed),
        )
        if not self.near_stated_lag:
            return draws
        near = around(lag, lag * NEAR_LAG[0], lag * NEAR_LAG[1])
        return draws._replace(motor_lag=np.where(rng.random(count) < self.near_stated_lag, near, draws.motor_lag))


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
