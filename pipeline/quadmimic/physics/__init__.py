"""Airframes, rotations and the batched twin."""
