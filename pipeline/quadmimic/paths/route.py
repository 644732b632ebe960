"""What a path's file comes to, whatever its form."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

HEIGHT = 1.0  # m, of named signals, and of the lowest point of a path that is lifted
FLOOR_MARGIN = 0.02  # m; a height within this of 0 is on the floor
ORDERS = 4  # position, velocity, acceleration and jerk

Motion = Callable[[np.ndarray], np.ndarray]  # times in s -> [ORDERS, times, channels]


@dataclass
class Route:
    motion: Motion  # of x, y, z and yaw
    seconds: float
    notes: list[str]
    lift: float = 0.0  # m

    def lift_clear(self, lowest: float) -> None:
        """For a path that is drawn about a hover, as Crazyswarm's are, and is meant to be in the air."""
        self.lift = HEIGHT - lowest
        where = f"dips to z = {lowest:.2f} m" if lowest < -FLOOR_MARGIN else "runs along z = 0"
        self.notes.append(f"The path {where}, so it is lifted by {self.lift:.2f} m.")

    def note_unused(self, names: list[str]) -> None:
        if names := [name for name in names if name]:
            self.notes.append(f"Columns not used: {', '.join(names)}.")


UNDER_THE_FLOOR = "never rises above the floor, which is z = 0. Here z points up: if yours points down, negate y and z."
