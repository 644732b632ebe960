"""The figure of eight, under the name by which the examples have shown it. Signals live in `quadmimic.paths`."""

from quadmimic.paths.signals import lemniscate

__all__ = ["lemniscate"]
