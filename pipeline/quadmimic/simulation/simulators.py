"""The worlds by name. Each is imported on first use, as PyBullet and the aviary take time to load."""

import numpy as np

from quadmimic.base.errors import unknown
from quadmimic.maths import Rotors
from quadmimic.physics.plant import Plant
from quadmimic.simulation.worlds import TwinWorld, World

SIMULATORS = ("twin", "pybullet", "aviary")


def open_world(
    simulator: str,
    plant: Plant,
    rate: int,
    start: np.ndarray,
    downwash: bool = False,
    gui: bool = False,
    speeds: Rotors | None = None,
) -> World:
    """A world with drones at `start` [13, drones]. Rotors start at `speeds`, or else at hover speed."""
    if simulator == "twin":
        return TwinWorld(plant, rate, start, speeds, downwash=downwash)
    if simulator == "pybullet":
        from quadmimic.simulation.bullet import BulletWorld

        return BulletWorld(plant, rate, start, speeds, downwash=downwash, gui=gui)
    if simulator == "aviary":
        from quadmimic.simulation.aviary import AviaryWorld

        return AviaryWorld(plant, rate, start, speeds, downwash)
    raise unknown("simulator", simulator, SIMULATORS)
