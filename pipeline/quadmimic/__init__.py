"""Turn a drone's PID controller into a neural one, then make it better than the PID."""

import importlib
from typing import Any

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.conventions import Conventions
from quadmimic.control.dslpid_control import DSLPIDControl
from quadmimic.control.nn_control import NNControl
from quadmimic.simulation.check import check_simulator

__all__ = ["Conventions", "DSLPIDControl", "NNControl", "QuadmimicError", "check_simulator", "evaluate"]


def __getattr__(name: str) -> Any:
    """`evaluate` is imported on first use, so that flying needs NumPy and h5py alone."""
    if name == "evaluate":
        return importlib.import_module("quadmimic.evaluation").evaluate
    raise AttributeError(f"module 'quadmimic' has no attribute {name!r}")
