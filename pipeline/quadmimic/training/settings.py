"""The `[training]`, `[search]` and `[rl]` sections of a recipe."""

from dataclasses import dataclass

from quadmimic.architectures.shapes import FAMILIES, Space
from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option
from quadmimic.control.neural.model import MAX_WINDOW


@dataclass(frozen=True)
class Training(Settings):
    seed: int = option(0, "of weights, windows and the search", high=2**31 - 1)
    window: int = option(64, "steps", 1, MAX_WINDOW)
    batch: int = option(16, "windows in one update", 1, 8192)
    steps: int = option(2500, "updates of `quadmimic train`, and of each finalist after the search", 0, 1e8)
    labels: str = option("every_step", "which of a window are learnt", choices=("every_step", "last_step"))
    loss: str = option("huber", "huber gives small corrections their due", choices=("huber", "mse"))
    optimizer: str = option("soap", "soap needs several times fewer updates", choices=("soap", "adam"))
    schedule: str = option("cosine", "of the learning rate", choices=("cosine", "constant"))
    gradient_clip: float = option(0.5, "on the gradient's norm", 1e-6, 1e6)
    past_decay: float = option(3.0, "weight decay on what convolutions see of earlier steps", 0, 100)
    validation_windows: int = option(1024, "that a network's loss is measured on", 1, 100_000)
    max_seconds: float = option(0.0, "after which any one stretch of training stops; 0 is never")
    dagger_rounds: int = option(0, "in which the student flies and the teacher labels", 0, 100)
    dagger_flights: int = option(64, "of 20 s, in each round", 3, 1000)


@dataclass(frozen=True)
class Search(Settings):
    families: tuple[str, ...] = option(FAMILIES, "each gets its own search", choices=FAMILIES)
    max_epochs: int = option(4, "Hyperband's longest trial", 2, 10_000)
    factor: int = option(3, "Hyperband's reduction factor", 2, 16)
    steps_per_epoch: int = option(100, "updates", 1, 1e6)
    executions: int = option(1, "independent trainings of each trial, whose losses are averaged", 1, 10)
    finalists: int = option(2, "of each family, which train on and fly", 1, 64)
    workers: int = option(0, "processes; 0 is one a core, up to 8", 0, 256)
    space: Space = option(Space(), "")

    def check(self) -> None:
        if not self.families:
            raise QuadmimicError("families must name at least one.")


@dataclass(frozen=True)
class Reinforcement(Settings):
    """PPO. Each task has its own sizes, which a 0 here leaves alone."""

    seed: int = option(0, "of weights and episodes", high=2**31 - 1)
    iterations: int = option(0, "rollouts, each followed by its updates; 0 is the task's own", 0, 1e6)
    environments: int = option(0, "that run at once; likewise", 0, 65_536)
    horizon: int = option(0, "steps of each in one rollout; likewise", 0, 4096)
    epochs: int = option(4, "passes over a rollout", 1, 100)
    minibatches: int = option(8, "in each pass", 1, 1024)
    learning_rate: float = option(0.002, "of Adam, at its peak", 1e-7, 1)
    clip: float = option(0.2, "on the probability ratio", 0.01, 1)
    gae_lambda: float = option(0.0, "of the advantage estimate; 0 is the task's own", 0, 1)
