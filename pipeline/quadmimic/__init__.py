"""Turn a drone's PID controller into a neural one, then make it better than the PID."""

import importlib
from typing import Any

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.conventions import Conventions
from quadmimic.control.geometric.controller import GeometricControl
from quadmimic.control.neural.controller import NNControl
from quadmimic.control.pid.controller import DSLPIDControl
from quadmimic.identification.simulator.check import check_simulator
from quadmimic.paths.limits import Limits
from quadmimic.paths.route import Route
from quadmimic.physics.state import MotorCommands, Reference, RotorSpeeds, State, ThrustAndRates

# These are imported on first use, so that flying needs NumPy and h5py alone.
_HOMES = {
    "collect": "training.collecting",
    "evaluate": "evaluation",
    "finetune": "training.finetuning.run",
    "train": "training.tune",
    "tune": "training.tune",
}
__all__ = [
    "Conventions", "DSLPIDControl", "GeometricControl", "Limits", "MotorCommands", "NNControl", "QuadmimicError",
    "Reference", "RotorSpeeds", "Route", "State", "ThrustAndRates", "check_simulator", "collect", "evaluate",
    "finetune", "train", "tune",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"quadmimic.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'quadmimic' has no attribute {name!r}")
