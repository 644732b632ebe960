"""The worlds by name. Each is imported on first use, as PyBullet and the aviary take time to load."""

import numpy as np

from quadmimic.base.errors import unknown
from quadmimic.physics.plant import Plant
from quadmimic.simulation.worlds import TwinWorld, World

SIMULATORS = ("twin", "pybullet", "aviary")


def open_world(
    simulator: str, plant: Plant, rate: int, start: np.ndarray, downwash: bool = False, gui: bool = False
) -> World:
    """A world with drones at `start` [13, drones]. Only PyBullet has a window."""
    if simulator == "twin":
        return TwinWorld(plant, rate, start, downwash=downwash)
    if simulator == "pybullet":
        from quadmimic.simulation.bullet import BulletWorld

        return BulletWorld(plant, rate, start, downwash=downwash, gui=gui)
    if simulator == "aviary":
        from quadmimic.simulation.aviary import AviaryWorld

        return AviaryWorld(plant, rate, start, downwash)
    raise unknown("simulator", simulator, SIMULATORS)
