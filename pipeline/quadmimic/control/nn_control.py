"""A trained model behind the controller interface. Needs NumPy and h5py alone."""

from pathlib import Path
from typing import Any

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.conventions import Conventions
from quadmimic.control.interface import Controller, airframe_name
from quadmimic.control.model import Model, load_model
from quadmimic.control.network import MANY_ROWS, ONE_ROW
from quadmimic.control.policy import Policy, PolicyMemory
from quadmimic.maths import FLOATS, Maths, Rotors
from quadmimic.physics.state import Reference, State

RATE_TOLERANCE = 0.01  # of a period, so that a timestep typed as 0.021 counts as 1/48


class NNControl(Controller):
    """Flies a `.h5`, or one of the shipped "imitation", "agile" and "robust".

    Called faster than the model's rate, it holds each command until the next is due.
    """

    rate: int

    def __init__(
        self, model: str | Path | Model = "robust", *, drone_model: Any = None, conventions: Conventions | None = None
    ) -> None:
        if hasattr(model, "value"):  # upstream's constructors take their `DroneModel` first
            model, drone_model = "robust", model
        self.model = model if isinstance(model, Model) else load_model(model)
        design = self.model.design
        if drone_model is not None and airframe_name(drone_model).lower() != design.airframe.name.lower():
            raise QuadmimicError(
                f"This model was trained for {design.airframe.name}, not {airframe_name(drone_model)}. "
                "Train one for that airframe, starting with `quadmimic dataset --airframe`."
            )
        self.rate = design.rate
        self._policy = Policy(design, self.model.layers)
        super().__init__(design.airframe, conventions)

    def reset(self) -> None:
        super().reset()
        self._memory: PolicyMemory | None = None
        self._held: Rotors = ()
        self._wait = 0.0  # periods until the next command is due

    def act(self, xp: Maths, dt: float, state: State, target: Reference) -> Rotors:
        periods = dt * self.rate
        if periods > 1 + RATE_TOLERANCE:
            raise QuadmimicError(
                f"This model runs at {self.rate} Hz and cannot be called at the slower {1 / dt:.4g} Hz. "
                f"Call it at {self.rate} Hz or faster, or train one for your rate."
            )
        if periods > 1 - RATE_TOLERANCE:
            periods = 1.0
        if self._wait < 1e-6:
            memory = self._memory or self._policy.rest(np.shape(state.position[0]))
            algebra = ONE_ROW if xp is FLOATS else MANY_ROWS
            self._held, self._memory = self._policy.step(xp, algebra, memory, state, target)
            self._wait += 1.0
        self._wait -= periods
        return self._held
