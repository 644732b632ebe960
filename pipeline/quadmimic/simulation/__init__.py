"""Worlds, reference signals, disturbances, and flying a controller."""
