"""The contract that every controller keeps inside the package, and the wrappers that compile and pace any law."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from quadmimic.maths import FLOATS, ZERO, Maths, Number, Vector, add, limit_length, scale, subtract
from quadmimic.maths.compiled import HAS_LLVM, Compiled
from quadmimic.maths.packing import Packing
from quadmimic.maths.rows import as_table
from quadmimic.maths.tracing import map_leaves
from quadmimic.physics.state import STATE_SIZE, Command, Reference, State

PLAUSIBLE_ACCELERATION = 20.0  # m/s², of a reference
ON_TIME = 0.035  # of a period: a call this near one period counts as exactly one
# A call after nearly a whole period may come up to `SLACK` periods early and still step, so that jitter skips none.
NEARLY_A_PERIOD, SLACK = 0.85, 0.25


class Law(Protocol):
    def rest(self) -> Any:
        """One drone's memory at the start of a flight: nested tuples of zeros, and rows of zeros."""

    def step(self, xp: Maths, memory: Any, state: State, reference: Reference, dt: Number) -> tuple[Command, Any]:
        """`dt` is the time since the last step, in s. Nothing but the result is changed."""


def rest_for(law: Law, drones: int) -> Any:
    """The memory of a swarm, with drones on the first axis."""
    return map_leaves(lambda value: np.repeat(np.asarray(value)[None], drones, axis=0), law.rest())


def unpacked(law: Law, memory: Any, drones: int | None) -> Any:
    """The law's own memory, from that of `Accelerated`: for one drone, or for a swarm of so many `drones`."""
    if memory is None:
        return rest_for(law, drones) if drones else law.rest()
    return Packing(law.rest()).unpack(memory if drones else memory[:, 0]) if isinstance(memory, np.ndarray) else memory


class Accelerated:
    """A law as compiled code, on floats or arrays. As machine code its memory is one table, which `unpacked` reads."""

    def __init__(self, law: Law, compiles: bool = True) -> None:
        self._law, self._compiles, self._python = law, compiles, Compiled(law.step)
        self._drones = 0  # that the machine code was compiled for

    def rest(self) -> None:
        """None, because the memory's shape is known only from the first state."""

    def step(self, xp: Maths, memory: Any, state: State, reference: Reference, dt: float) -> tuple[Command, Any]:
        drones = None if xp is FLOATS else len(state.position[0])
        if self._compiles and HAS_LLVM:
            return self._step_natively(drones, memory, (*state.flat(), *reference.flat(), dt))
        nests = (unpacked(self._law, memory, drones), state, reference)
        return self._python.at(drones, nests, dt)(*nests) if self._compiles else self._law.step(xp, *nests, dt)

    def _step_natively(self, drones: int | None, memory: Any, given: tuple) -> tuple[Command, Any]:
        if self._drones != (drones or 1):
            self._compile(drones or 1)
        table = as_table(given, drones) if drones else np.array(given, float)
        command, memory = self._native(self._rest if memory is None else memory, table)
        return self._level.of(command if drones else command.ravel().tolist()), memory

    def _compile(self, drones: int) -> None:
        from quadmimic.maths.native import TableFunction

        def step(xp: Maths, memory: Any, given: tuple) -> tuple:
            command, memory = self._law.step(
                xp, memory, State.of(given[:STATE_SIZE]), Reference.of(given[STATE_SIZE:-1]), given[-1]
            )
            self._level = type(command)
            return command.flat(), memory

        memory = Packing(self._law.rest())
        self._native = TableFunction(step, [memory, Packing((*State().flat(), *Reference().flat(), 0.0))], drones)
        self._rest, self._drones = memory.pack(self._law.rest(), drones), drones

    def __reduce__(self) -> tuple:
        return Accelerated, (self._law, self._compiles)


class PacedMemory(NamedTuple):
    inner: Any
    held: Any = None  # the last command
    clock: float = 0.0
    travel: Vector = ZERO  # m: the reference's velocity, summed over the calls that were held


class AtRate:
    """A law that was made for one rate. Faster calls hold its command until the next is due; late ones step at once."""

    def __init__(self, law: Law, rate: int) -> None:
        self._law, self._rate = law, rate

    def rest(self) -> PacedMemory:
        return PacedMemory(self._law.rest())

    def step(self, xp: Maths, memory: PacedMemory, state: State, reference: Reference, dt: float) -> tuple:
        inner, held, wait, _ = memory  # in periods, until the next command is due
        periods = dt * self._rate
        is_late = periods > 1 + ON_TIME
        if periods > 1 - ON_TIME:
            periods = 1.0
        if wait < (SLACK if periods > NEARLY_A_PERIOD else 1e-6) or is_late:
            held, inner = self._law.step(xp, inner, state, reference, dt if is_late else 1 / self._rate)
            wait = 1.0 if is_late else wait + 1.0
        return held, PacedMemory(inner, held, wait - periods)


def calls_a_step(shortest: float, dt: float) -> int:
    return math.ceil(shortest / dt - 1e-6)


class NoFasterThan:
    """A law for any period from `shortest` up, in s. Faster calls hold its command until that much has passed."""

    def __init__(self, law: Law, shortest: float) -> None:
        self._law, self._shortest = law, shortest * (1 - 1e-9)

    def rest(self) -> PacedMemory:
        return PacedMemory(self._law.rest())

    def step(self, xp: Maths, memory: PacedMemory, state: State, reference: Reference, dt: float) -> tuple:
        inner, held, elapsed, travel = memory
        if held is None or (not elapsed and dt >= self._shortest):
            held, inner = self._law.step(xp, inner, state, reference, dt * calls_a_step(self._shortest, dt))
            return held, PacedMemory(inner, held)
        elapsed, travel = elapsed + dt, add(travel, scale(reference.velocity, dt))
        if elapsed < self._shortest:
            return held, PacedMemory(inner, held, elapsed, travel)
        # One sample of a noisy target velocity would alias, so take the mean of the held calls. Adding back as much
        # change as a real path could make leaves a smooth velocity as it is.
        mean = scale(travel, 1 / elapsed)
        lead = limit_length(xp, subtract(reference.velocity, mean), PLAUSIBLE_ACCELERATION * elapsed / 2)
        held, inner = self._law.step(xp, inner, state, reference._replace(velocity=add(mean, lead)), elapsed)
        return held, PacedMemory(inner, held)
