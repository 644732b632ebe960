"""A trained policy: a Keras `.h5` with a `quadmimic` group, run by the same NumPy runtime as NNControl."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.hdf5 import read_header, reading_hdf5, writing_hdf5
from quadmimic.control.neural import network
from quadmimic.control.neural.model import read_layers
from quadmimic.maths.rows import MANY_ROWS
from quadmimic.rl.task import Task
from quadmimic.rl.tasks import policy_path

FORMAT_VERSION = 1
SHIPPED_POLICIES = Path(__file__).parent / "policies"


@dataclass(frozen=True)
class TaskPolicy:
    layers: tuple[network.Layer, ...]
    training: dict[str, Any]  # recipe, steps, seconds, and the mean of each reward term in each iteration

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        """The action for one observation, or for `[episodes, observations]`."""
        inputs = np.asarray(observation, np.float32)
        return network.run(MANY_ROWS, self.layers, inputs, network.rest_state(self.layers))[0]


def policy_file(keras_file: bytes, task: Task, training: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    records = {"task": task.name, "control_rate": task.rate, "airframe": task.airframe.as_table(), "training": training}
    with writing_hdf5(buffer, "policy", FORMAT_VERSION, keras_file, **records):
        pass  # a policy has no arrays besides Keras's
    return buffer.getvalue()


def load_policy(task: Task, place: str | Path | None = None) -> TaskPolicy:
    """From a file or a folder; by default the shipped one."""
    with reading_hdf5(policy_path(task, place or SHIPPED_POLICIES), "policy", FORMAT_VERSION) as file:
        header = read_header(file)
        if header["task"] != task.name:
            raise QuadmimicError(f"it is a policy for {header['task']}, not for {task.name}.")
        return TaskPolicy(read_layers(file, task.observations, task.actions), header["training"])
