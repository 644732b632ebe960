"""A local origin that follows the drone, so that single precision serves as well far from the world's origin.

The law's position filter adds steps of micrometres, which a float of some kilometres would round away. The origin is
the nearest point of a grid, less one step of height towards zero. So the local height is near zero, where the law
expects the floor, only when the true height is.
"""

from dataclasses import dataclass

import numpy as np

from quadmimic.control.law import Law
from quadmimic.maths import FLOATS, Maths, Number, Vector, add, choose, subtract
from quadmimic.maths.tracing import leaves
from quadmimic.physics.state import Reference, State

GRID = 64.0  # m; a power of two, so that a float holds each point exactly
FLOAT_RANGE = 8192.0  # m, within which a float resolves half a millimetre
START_RANGE = 131_072.0  # m, past which floats are over a centimetre apart
PROBE_START = (0.0, 0.0, 10.0)  # m, clear of the floor
PROBE_OFFSET, PROBE_STEPS, PROBE_TOLERANCE = (100.0, 200.0, 400.0), 10, 0.01  # m, steps and m


@dataclass(frozen=True)
class MovingOrigin:
    axes: dict[int, int]  # the numbers of the law's memory that are coordinates: each one's index, and its axis
    start_range: float | None  # m; a flight that starts further off is refused, and the origin stays

    def follow(self, xp: Maths, origin: Vector, position: Vector) -> tuple[Vector, Number]:
        """The origin for this step, and the drone's distance from the last one along the furthest axis."""
        x, y, z = map(abs, subtract(position, origin))
        distance = xp.maximum(xp.maximum(x, y), z)
        x, y, z = (GRID * xp.floor(each * (1 / GRID) + 0.5) for each in position)
        z = z - xp.clip(z, -GRID, GRID)
        return choose(xp, distance > self.start_range, origin, (x, y, z)) if self.start_range else (x, y, z), distance

    def shifted(self, numbers: tuple, shift: Vector) -> tuple:
        """The memory's numbers, as seen from an origin that has moved by `shift`."""
        return tuple(each - shift[self.axes[i]] if i in self.axes else each for i, each in enumerate(numbers))


def coordinates_in_memory(law: Law, dt: float) -> dict[int, int] | None:
    """Found by taking the same steps in two places. None for a law that depends on where it is."""

    def after_steps(x: float, y: float, z: float) -> np.ndarray:
        memory = law.rest()
        for _ in range(PROBE_STEPS):
            command, memory = law.step(FLOATS, memory, State((x, y, z)), Reference((x + 0.1, y, z)), dt)
        return np.hstack([*leaves(memory), np.array(command.flat()) * PROBE_TOLERANCE])

    change = after_steps(*add(PROBE_START, PROBE_OFFSET)) - after_steps(*PROBE_START)
    matches = np.abs(change[:, None] - [*PROBE_OFFSET, 0.0]) < PROBE_TOLERANCE
    return {int(i): int(axis) for i, axis in np.argwhere(matches[:, :3])} if matches.any(axis=1).all() else None
