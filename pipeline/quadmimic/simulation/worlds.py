"""Simulators behind one small interface. Each flies a batch of drones that never collide with each other."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np

from quadmimic.maths import ARRAYS, FLOATS, Maths, Number, Rotors
from quadmimic.maths.compiled import Compiled
from quadmimic.physics import twin
from quadmimic.physics.cable import CableEnd
from quadmimic.physics.motors import Motors
from quadmimic.physics.plant import Plant, Push
from quadmimic.physics.state import Command, RotorSpeeds, State, ThrustAndRates

GREATEST_ACCELERATION = 200.0  # m/s² towards the floor, by which the twin tells whether a drone may meet it


class World(ABC):
    state: State  # of `[drones]` arrays
    motors: Motors
    cable_end: CableEnd | tuple[()] = ()

    @abstractmethod
    def step(self, command: Command, push: Push | None = None) -> None:
        """Hold the command for one control period."""

    @property
    def autopilot_rpm(self) -> np.ndarray:
        """[rotors, drones]: what the rate loop last asked of the motors."""
        assert self.motors.autopilot
        return np.reshape(self.motors.autopilot.rpm, (len(self.motors.speeds), -1))

    def retire(self, drones: np.ndarray) -> None:
        """Those of this mask have crashed, so a world may leave them as they are from now on."""

    def close(self) -> None:
        """Release the simulator."""


class TwinWorld(World):
    def __init__(
        self, plant: Plant, rate: int, start: np.ndarray, speeds: Rotors | None = None, downwash: bool = False
    ) -> None:
        self._plant, self._rate, self._downwash, self._drones = plant, rate, downwash, start.shape[1]
        # Contact doubles the cost of a step, so it is left out while every drone is clear of the floor.
        self._aloft, self._low = (Compiled(partial(self._step, each)) for each in (replace(plant, floor=False), plant))
        self._reach = np.hypot(plant.airframe.body_radius, plant.airframe.body_height / 2)
        self.state = State.of(start)
        self._drone = twin.launch(plant, self.state, speeds=speeds)

    def step(self, command: Command, push: Push | None = None) -> None:
        nests = (self._drone, command, push or Push())
        if self._downwash:  # which couples the drones, so that no tape can hold it
            self._drone = twin.step(ARRAYS, self._plant, self._drone, command, self._rate, push, downwash=True)
        else:
            compiled = self._low if self._plant.floor and self._may_touch() else self._aloft
            self._drone = compiled.at(self._drones, nests, 1 / self._rate)(*nests)
        self.state, self.motors, self.cable_end = self._drone.state, self._drone.motors, self._drone.cable_end

    def _step(self, plant: Plant, xp: Maths, drone: twin.Drone, command: Command, push: Push, _: Number) -> twin.Drone:
        return twin.step(xp, plant, drone, command, self._rate, push)

    def _may_touch(self) -> bool:
        fall = (GREATEST_ACCELERATION / self._rate - self.state.velocity[2]) / self._rate
        return bool(np.any(self.state.position[2] - np.maximum(fall, 0.0) < self._reach))


class SingleDrone:
    """One drone of the twin behind `reset` and `step`, as `check_simulator` takes them. It starts 50 m up."""

    def __init__(self, plant: Plant, rate: int) -> None:
        self._plant, self._rate = plant, rate

    def reset(self) -> State:
        self._drone = twin.launch(self._plant, State((0.0, 0.0, 50.0)))
        return self._drone.state

    def step(self, commands: np.ndarray) -> State:
        """Rotor speeds; or thrust and body rates, if the plant has a rate loop."""
        command = (ThrustAndRates if self._plant.rate_loop else RotorSpeeds).of(commands.tolist())
        self._drone = twin.step(FLOATS, self._plant, self._drone, command, self._rate)
        return self._drone.state
