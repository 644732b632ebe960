"""Metrics, scenarios and the report."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    """`evaluate` is imported on first use, so that a scenario or a metric does not bring the whole suite."""
    if name == "evaluate":
        return importlib.import_module("quadmimic.evaluation.suite").evaluate
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
