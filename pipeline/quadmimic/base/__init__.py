"""Errors, recipes, atomic writes and executors."""
