"""How a stage declares what it shows to the network that corrects the law."""

from collections.abc import Callable
from typing import Any, NamedTuple

from quadmimic.maths import Maths, Number

# Sizes in brisk flight. Dividing by them brings each input to about 1.
ACCELERATION, JERK, SPEED, ANGLE = 3.0, 15.0, 3.0, 0.25  # m/s², m/s³, m/s and rad
MAX_INPUT = 4.0  # the length to which an input is shortened, if nothing else bounds it


class Input(NamedTuple):
    """One number, or one vector with a component for each letter of `axes`. A model file stores their names.

    A signal is zero in a steady hover, in any wind. Context need not be: it reaches only an LSTM's gates, so it changes
    how the network answers an error, and without an error there is still no correction.
    """

    name: str
    read: Callable[[Maths, Any], Any]  # from `xp` and the step's `correction.Stages`
    axes: str = ""
    is_context: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.name}_{axis}" for axis in self.axes) or (self.name,)

    def values(self, xp: Maths, stages: Any) -> dict[str, Number]:
        value = self.read(xp, stages)
        return dict(zip(self.names, value if self.axes else (value,), strict=True))
