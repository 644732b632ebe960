"""Metrics, scenarios and the report."""
