"""Collecting, storing, splitting and windowing flights; importing logs."""

from quadmimic.dataset.store import Dataset, load_dataset, read_frame

__all__ = ["Dataset", "load_dataset", "read_frame"]
