"""A task as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.maths import FLOATS
from quadmimic.rl.task import FINISHED, OBSERVATION_LIMIT
from quadmimic.rl.tasks import task_named


class TaskEnv(gymnasium.Env):
    """`progress`, from 0 to 1, picks the stage of the curriculum; 1 is the task as it is scored."""

    def __init__(self, task: str, progress: float = FINISHED, render_mode: None = None) -> None:
        if render_mode is not None:
            raise QuadmimicError(f"These environments draw nothing, so render_mode must be None, not {render_mode!r}.")
        self.task, self.progress = task_named(task), progress
        self.action_space = gymnasium.spaces.Box(-1, 1, (self.task.actions,))
        self.observation_space = gymnasium.spaces.Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, (self.task.observations,))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._world = self.task.reset(FLOATS, self.np_random.random(self.task.draws).tolist(), self.progress)
        return self._observation(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        values = np.asarray(action, float)
        if values.shape != (self.task.actions,) or not np.isfinite(values).all():
            raise QuadmimicError(f"An action is {self.task.actions} finite numbers, not {action!r}.")
        noise = self.np_random.standard_normal(self.task.noises).tolist()
        self._world, rewards, failed, out_of_time = self.task.step(
            FLOATS, self._world, tuple(values.clip(-1, 1).tolist()), noise
        )
        return (self._observation(), sum(rewards.values()), bool(failed), bool(out_of_time), {"rewards": rewards})

    def _observation(self) -> np.ndarray:
        return np.array(self.task.observe(FLOATS, self._world), np.float32)
