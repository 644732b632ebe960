"""What a task is: pure functions over `Maths`, so that PPO, Gymnasium and the scores run the same lines."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from quadmimic.maths import Maths, Number, Rotors
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.state import RotorSpeeds

FINISHED = 1.0  # the progress at which a task is scored; training runs from 0 to just under it
OBSERVATION_LIMIT = 10.0


class Transition(NamedTuple):
    world: Any
    rewards: dict[str, Number]  # by term, weighted
    failed: Number  # 1 where the episode ended badly
    out_of_time: Number  # 1 where it merely stopped, and its value goes on


class Sizes(NamedTuple):
    """Of PPO, unless a recipe says otherwise."""

    iterations: int
    environments: int
    horizon: int
    hidden: tuple[int, ...]
    discount: float
    # Standard deviation before the tanh, first and last. A learnt one collapses before the hard cases come.
    exploration: tuple[float, float]
    gae_lambda: float = 0.95


class Task(ABC):
    name: str
    airframe: Airframe
    rate: int  # Hz
    observations: int
    draws: int  # uniform numbers that a reset takes
    noises: int = 0  # normal numbers that a step takes
    sizes: Sizes

    @property
    def actions(self) -> int:
        return len(self.airframe.rotors)

    @property
    def environment_id(self) -> str:
        return f"quadmimic/{self.name.title().replace('-', '')}-v0"

    @abstractmethod
    def reset(self, xp: Maths, draws: Sequence[Number], progress: Number) -> Any:
        """A new episode's world, at the stage of the curriculum that `progress` has reached."""

    @abstractmethod
    def step(self, xp: Maths, world: Any, action: Rotors, noise: Sequence[Number]) -> Transition:
        """`action` is within ±1 for each rotor."""

    @abstractmethod
    def sense(self, xp: Maths, world: Any) -> tuple[Number, ...]:
        """The observation, scaled to about ±1."""

    def observe(self, xp: Maths, world: Any) -> tuple[Number, ...]:
        return tuple(xp.clip(each, -OBSERVATION_LIMIT, OBSERVATION_LIMIT) for each in self.sense(xp, world))

    def rpm(self, action: Rotors) -> RotorSpeeds:
        """A residual around hover, which is about half of full speed on all three airframes."""
        return RotorSpeeds(tuple(self.airframe.hover_rpm * (1.0 + each) for each in action))


def flag(xp: Maths, condition: Number) -> Number:
    return xp.where(condition, 1.0, 0.0)


def spread(draws: Sequence[Number], size: Number) -> tuple:
    """Uniform draws from [0, 1) to ±size."""
    return tuple((2.0 * each - 1.0) * size for each in draws)
