"""Metrics, scenarios and the report."""

from quadmimic.evaluation.suite import evaluate

__all__ = ["evaluate"]
