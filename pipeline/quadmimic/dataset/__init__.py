"""Collecting, storing, splitting and windowing flights; importing logs."""
