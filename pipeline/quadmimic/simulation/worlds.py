"""Simulators behind one small interface. Each flies a batch of drones that never collide with each other."""

from abc import ABC, abstractmethod

import numpy as np

from quadmimic.base.errors import unknown
from quadmimic.maths import FLOATS, Rotors
from quadmimic.maths.replay import Replayed
from quadmimic.physics import twin
from quadmimic.physics.plant import Plant, Push
from quadmimic.physics.state import State

SIMULATORS = ("twin", "pybullet", "aviary")


class World(ABC):
    state: State  # of `[drones]` arrays

    @abstractmethod
    def step(self, rpm: Rotors, push: Push | None = None) -> None:
        """Hold the commands for one control period."""

    def close(self) -> None:
        """Release the simulator."""


class TwinWorld(World):
    def __init__(self, plant: Plant, rate: int, start: np.ndarray, speeds: Rotors | None = None) -> None:
        self._step = Replayed(lambda xp, drone, rpm, push: twin.step(xp, plant, drone, rpm, rate, push))
        self.state = State.of(start)
        self._drone = twin.launch(plant, self.state, speeds=speeds)

    def step(self, rpm: Rotors, push: Push | None = None) -> None:
        self._drone = self._step(self._drone, tuple(rpm), push)
        self.state = self._drone.state


class SingleDrone:
    """One drone of the twin behind `reset` and `step`, as `check_simulator` takes them. It starts 50 m up."""

    def __init__(self, plant: Plant, rate: int) -> None:
        self._plant, self._rate = plant, rate

    def reset(self) -> State:
        self._drone = twin.launch(self._plant, State((0.0, 0.0, 50.0)))
        return self._drone.state

    def step(self, rpm: np.ndarray) -> State:
        self._drone = twin.step(FLOATS, self._plant, self._drone, tuple(rpm.tolist()), self._rate)
        return self._drone.state


def open_world(
    simulator: str, plant: Plant, rate: int, start: np.ndarray, downwash: bool = False, gui: bool = False
) -> World:
    """A world with drones at `start` [13, drones]. Only PyBullet has downwash and a window."""
    if simulator == "twin":
        return TwinWorld(plant, rate, start)
    if simulator == "pybullet":
        from quadmimic.simulation.bullet import BulletWorld

        return BulletWorld(plant, rate, start, downwash=downwash, gui=gui)
    if simulator == "aviary":
        from quadmimic.simulation.aviary import AviaryWorld

        return AviaryWorld(plant, rate, start)
    raise unknown("simulator", simulator, SIMULATORS)
