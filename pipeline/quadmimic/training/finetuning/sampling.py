"""Random numbers for a batch of drones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from quadmimic.maths import Number
from quadmimic.simulation.random_airframes import log_uniform
from quadmimic.training.finetuning.ranges import Range


@dataclass(frozen=True)
class Sampler:
    """Each draw is `[drones]`, or `[*rows, drones]`."""

    rng: np.random.Generator
    count: int

    def chance(self, share: Number) -> np.ndarray:
        return self.rng.random(self.count) < share

    def uniform(self, limits: Range, *rows: int) -> np.ndarray:
        return self.rng.uniform(*limits, (*rows, self.count))

    def log_uniform(self, limits: Range, *rows: int) -> np.ndarray:
        return log_uniform(self.rng, limits, (*rows, self.count))

    def either_way(self, most: Number, *rows: int) -> np.ndarray:
        return most * self.uniform((-1.0, 1.0), *rows)

    def angle(self, *rows: int) -> np.ndarray:
        return self.either_way(np.pi, *rows)

    def index(self, shares: Sequence[float]) -> np.ndarray:
        """Into `shares`, in proportion to each."""
        return self.rng.choice(len(shares), self.count, p=np.divide(shares, sum(shares)))
