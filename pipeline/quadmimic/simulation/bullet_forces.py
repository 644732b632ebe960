"""What the rotors and the air do to PyBullet's bodies over one physics step, for a few drones or for many."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import fields
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from quadmimic.maths import Maths, Number, Vector
from quadmimic.maths.compiled import Compiled
from quadmimic.maths.rows import as_table
from quadmimic.maths.tracing import leaves, map_leaves
from quadmimic.physics.cable import CableEnd
from quadmimic.physics.motors import Motors, motors_under
from quadmimic.physics.plant import Plant, Push, with_cable, wrench
from quadmimic.physics.rotations import Quaternion, frame, to_body, to_world
from quadmimic.physics.state import Command, State

FEW_DRONES = 24  # up to here, floats a drone at a time are faster than arrays

Reading = tuple[Sequence[float], Sequence[float]]  # position and quaternion, or velocity and spin in the world frame


class Memory(NamedTuple):
    motors: Motors
    quaternion: Quaternion  # one physics step ago
    cable_end: CableEnd | tuple[()]


class Forces(ABC):
    def __init__(self, plant: Plant, dt: float, drones: int) -> None:
        def step(xp: Maths, memory: Memory, command: Command, push: Push, pose: Any, motion: Any, _: Number) -> tuple:
            (position, quaternion), (velocity, spin), axes = pose, motion, frame(pose[1])
            state = State(position, quaternion, velocity, to_body(axes, spin))
            motors, effort = motors_under(xp, plant, command, dt)(memory.motors, state)
            total = wrench(xp, plant, state, memory.quaternion, motors.speeds, memory.motors.speeds, effort)
            cable_end, total = with_cable(xp, plant, memory.cable_end, state, total.plus(push), dt)
            return Memory(motors, quaternion, cable_end), total.force, to_world(axes, total.torque)

        self._compiled, self._dt, self._drones = Compiled(step), dt, drones

    @abstractmethod
    def hold(self, command: Command, push: Push) -> None:
        """For the physics steps from now on."""

    @abstractmethod
    def step(self, poses: list[Reading], motions: list[Reading] | None) -> Iterable[tuple[Vector, Vector]]:
        """Each drone's force and torque in the world frame. `motions` is None where they do not count."""

    @property
    @abstractmethod
    def memory(self) -> Memory: ...


def forces_for(plant: Plant, dt: float, drones: int, memory: Memory) -> Forces:
    numbers = leaves(tuple(getattr(plant, each.name) for each in fields(plant)))
    alike = not any(isinstance(each, np.ndarray) for each in numbers)
    return (_OneByOne if alike and drones <= FEW_DRONES else _AllAtOnce)(plant, dt, drones, memory)


_STILL: Any = ((0.0, 0.0, 0.0), (0.0, 0.0, 0.0))
_ANY_POSE = ((0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0))


class _OneByOne(Forces):
    def __init__(self, plant: Plant, dt: float, drones: int, memory: Memory) -> None:
        super().__init__(plant, dt, drones)
        self._memories = [
            map_leaves(lambda value, d=d: float(np.resize(value, drones)[d]), memory) for d in range(drones)
        ]

    def hold(self, command: Command, push: Push) -> None:
        count = len(values := command.flat())
        rows = as_table((*values, *push.force, *push.torque), self._drones).T.tolist()
        self._held = [(command.of(row[:count]), (row[-6:-3], row[-3:])) for row in rows]
        example = (self._memories[0], self._held[0][0], Push(), _ANY_POSE, _STILL)
        self._step = self._compiled.at(None, example, self._dt)

    def step(self, poses: list[Reading], motions: list[Reading] | None) -> Iterable[tuple[Vector, Vector]]:
        step, readings = self._step, zip(poses, motions or [_STILL] * self._drones, strict=True)
        self._memories, forces, torques = zip(  # type: ignore[assignment]
            *[step(its, *held, *read) for its, held, read in zip(self._memories, self._held, readings, strict=True)],
            strict=True,
        )
        return zip(forces, torques, strict=True)

    @property
    def memory(self) -> Memory:
        return map_leaves(lambda *values: np.array(values), *self._memories)


class _AllAtOnce(Forces):
    def __init__(self, plant: Plant, dt: float, drones: int, memory: Memory) -> None:
        super().__init__(plant, dt, drones)
        self._memory = memory

    def hold(self, command: Command, push: Push) -> None:
        self._held = (command, push)

    def step(self, poses: list[Reading], motions: list[Reading] | None) -> Iterable[tuple[Vector, Vector]]:
        nests = (self._memory, *self._held, as_columns(poses), as_columns(motions) if motions else _STILL)
        self._memory, force, torque = self._compiled.at(self._drones, nests, self._dt)(*nests)
        # Made as they are used, as thousands of live lists would keep the garbage collector busy.
        forces, torques = (zip(*(each.tolist() for each in vector), strict=True) for vector in (force, torque))
        return zip(forces, torques, strict=True)

    @property
    def memory(self) -> Memory:
        return self._memory


def as_columns(readings: list[Reading]) -> tuple[Any, Any]:
    """Both parts of a reading, each as `[drones]` components."""
    flat = np.fromiter(chain.from_iterable(chain.from_iterable(readings)), float)
    x, y, z, *rest = flat.reshape(len(readings), -1).T
    return (x, y, z), tuple(rest)
