"""Three reinforcement-learning tasks on the twin, and PPO. Importing this registers them with Gymnasium."""

import gymnasium

from quadmimic.rl.tasks import TASKS

for _task in TASKS.values():
    gymnasium.register(_task.environment_id, "quadmimic.rl.environment:TaskEnv", kwargs={"task": _task.name})
