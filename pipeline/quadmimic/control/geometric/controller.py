"""The geometric controller behind the controller interface."""

from pathlib import Path
from typing import Any

import numpy as np

from quadmimic.control.conventions import Conventions
from quadmimic.control.geometric.gains import load_schedule
from quadmimic.control.geometric.law import Geometric
from quadmimic.control.geometric.schedule import LONGEST_PERIOD, SHORTEST_PERIOD
from quadmimic.control.interface import Controller, checked_output, load_airframes
from quadmimic.control.law import Accelerated, Law, NoFasterThan
from quadmimic.paths.limits import Limits
from quadmimic.physics.airframe import GRAVITY, AnyAirframe


class GeometricControl(Controller):
    """A geometric controller with feed-forward and disturbance observers, for any multirotor.

    `gains` is "robust", "agile" or a TOML file. `output` is "rpm", or "rates" for thrust and body rates. `limits` caps
    the speed, tilt and body rate.
    """

    longest_period = LONGEST_PERIOD

    def __init__(
        self,
        airframe: Any = "cf2x",
        g: float = GRAVITY,
        *,
        output: str = "rpm",
        gains: str | Path | np.ndarray = "robust",
        drone_model: Any = None,
        conventions: Conventions | None = None,
        limits: Limits | None = None,
    ) -> None:
        flown = load_airframes(airframe if drone_model is None else drone_model)
        self.schedule = gains if isinstance(gains, np.ndarray) else load_schedule(gains)
        law = Geometric.for_airframe(flown, self.schedule, checked_output(output), limits=limits)
        super().__init__(law, at_any_rate(law), flown, conventions, law.output, g)

    def for_airframe(self, airframe: AnyAirframe, limits: Limits | None = None) -> GeometricControl:
        return GeometricControl(airframe, output=self.output, gains=self.schedule, limits=limits or self.limits)


def at_any_rate(law: Law) -> Law:
    return NoFasterThan(Accelerated(law), SHORTEST_PERIOD)
