"""A trained model behind the controller interface. Needs NumPy and h5py alone."""

import logging
from enum import Enum
from pathlib import Path
from typing import Any

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.conventions import Conventions
from quadmimic.control.geometric.controller import at_any_rate
from quadmimic.control.geometric.correction import Corrector
from quadmimic.control.geometric.law import Geometric
from quadmimic.control.geometric.schedule import LONGEST_PERIOD
from quadmimic.control.interface import Controller, checked_output, load_airframes
from quadmimic.control.law import Accelerated, AtRate, Law
from quadmimic.control.neural.model import FAILED, Design, DirectDesign, Model, load_model
from quadmimic.control.neural.policy import DirectPolicy
from quadmimic.paths.limits import Limits
from quadmimic.physics.airframe import GRAVITY, Airframe, AnyAirframe, is_airframe

logger = logging.getLogger(__name__)

REFUSED_FROM_VERSION = 3  # a failed model of an older format has always opened, so it gets a warning


class NNControl(Controller):
    """Flies a `.h5`, or one of the shipped "universal", "robust", "agile" and "imitation".

    "universal" flies any `airframe`: a shipped name, a TOML file, a URDF, a `DroneModel` or an `Airframe`; or a list of
    them, for a swarm of different drones. `output` is "rpm", or "rates" for thrust and body rates.
    """

    def __init__(
        self,
        model: str | Path | Model | Enum = "universal",
        g: float = GRAVITY,
        *,
        airframe: Any = None,
        output: str = "rpm",
        drone_model: Any = None,
        conventions: Conventions | None = None,
        limits: Limits | None = None,
        allow_failed: bool = False,
    ) -> None:
        if isinstance(model, Enum):  # upstream's constructors take their `DroneModel` first
            model, drone_model = "universal", model
        if is_airframe(model):
            raise QuadmimicError("The first argument of NNControl is a model. Give an airframe as airframe=.")
        self.model = model if isinstance(model, Model) else load_model(model)
        if self.model.failed and not allow_failed:
            if self.model.format_version >= REFUSED_FROM_VERSION:
                raise QuadmimicError(f"{FAILED} To study it, use `evaluate`, or NNControl(model, allow_failed=True).")
            logger.warning(FAILED)
        design, output = self.model.design, checked_output(output)
        flown = _airframe_for(design, drone_model if airframe is None else airframe)
        if output not in design.outputs:
            raise QuadmimicError(
                f'This model was trained for output="{design.outputs[0]}" alone. '
                f"Use `universal`, or `quadmimic finetune universal --output {output}`."
            )
        self.rate = None if design.any_airframe else design.rate
        law: Law
        if isinstance(design, DirectDesign):
            if limits not in (None, Limits()):
                raise QuadmimicError(
                    "This model gives rotor speeds by itself, and cannot keep to limits. "
                    "Use `universal`, or mount it on the geometric law with `quadmimic finetune`."
                )
            law, self.longest_period = DirectPolicy(design, self.model.layers), 1 / design.rate
            runner: Law = AtRate(Accelerated(law) if design.streaming else law, design.rate)
        else:
            corrector = Corrector(self.model.layers, design.input_names)
            law = Geometric.for_airframe(flown, design.schedule, output, corrector, limits)
            runner, self.longest_period = at_any_rate(law), LONGEST_PERIOD
        super().__init__(law, runner, flown, conventions, output, g)

    def for_airframe(self, airframe: AnyAirframe, limits: Limits | None = None) -> NNControl | None:
        if not self.model.design.any_airframe:
            return None
        return NNControl(self.model, airframe=airframe, output=self.output, limits=limits or self.limits)


def _airframe_for(design: Design, source: Any) -> AnyAirframe:
    own = design.airframe
    if source is None or (isinstance(source, str) and source.lower() == own.name.lower()):
        return own
    asked = load_airframes(source)
    if design.any_airframe:
        return asked
    if isinstance(asked, Airframe) and (asked.name == own.name if isinstance(source, Enum) else asked.is_like(own)):
        return own
    raise QuadmimicError(
        f"This model was trained for {own.name}, not {getattr(asked, 'name', 'several airframes')}. "
        "Use `universal`, which flies any, or `quadmimic finetune universal --airframe`."
    )
