"""One file a task."""

from pathlib import Path

from quadmimic.base.errors import unknown
from quadmimic.rl.task import Task
from quadmimic.rl.tasks.motor_failure import MotorFailure
from quadmimic.rl.tasks.rate import Rate
from quadmimic.rl.tasks.takeoff import Takeoff

TASKS: dict[str, Task] = {task.name: task for task in (Rate(), Takeoff(), MotorFailure())}


def task_named(name: str) -> Task:
    if (key := name.lower().replace("_", "-")) not in TASKS:
        raise unknown("task", name, TASKS)
    return TASKS[key]


def policy_path(task: Task, place: str | Path) -> Path:
    """`place` itself if it names a `.h5`, or else the task's file in that folder."""
    return Path(place) if Path(place).suffix.lower() == ".h5" else Path(place, f"{task.name}.h5")
