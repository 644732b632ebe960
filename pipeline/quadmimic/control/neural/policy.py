"""A network that gives one airframe's rotor speeds by itself, as a law. `control.geometric` runs the other kind."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from quadmimic.control.neural import network
from quadmimic.control.neural.features import FeatureMemory
from quadmimic.control.neural.model import DirectDesign
from quadmimic.control.neural.network import Layer
from quadmimic.maths import Maths, Number
from quadmimic.physics.state import Command, Reference, RotorSpeeds, State


class PolicyMemory(NamedTuple):
    """All zeros is the start of a flight."""

    features: FeatureMemory
    last_command: tuple  # the last outputs after clipping; empty unless the features use them
    layers: tuple  # each layer's state; or the window so far, for a model that does not stream


class DirectPolicy:
    def __init__(self, design: DirectDesign, layers: Sequence[Layer]) -> None:
        self.design, self.layers = design, layers
        scales = design.scales
        self._offset = scales.input_offset.astype(np.float32) if scales.input_offset.any() else None
        self._gain = (1 / scales.input_scale).astype(np.float32)
        self._mixing = scales.output_mixing.astype(np.float32)
        self._unmixing = np.linalg.pinv(scales.output_mixing).astype(np.float32)
        self._centre = scales.output_offset.tolist()

    def rest(self) -> PolicyMemory:
        features = self.design.features
        layers = network.rest_state(self.layers) if self.design.streaming else ()
        return PolicyMemory(features.rest(), (0.0,) * 4 * features.last_command, layers)

    def step(self, xp: Maths, memory: Any, state: State, reference: Reference, dt: Number) -> tuple[Command, Any]:
        design, rows = self.design, xp.rows
        values, kept = design.features.observe(xp, memory.features, state, reference, memory.last_command, dt)
        inputs = rows.stack(values)
        inputs = (inputs if self._offset is None else inputs - self._offset) * self._gain
        if design.streaming:
            outputs, layers = network.run(rows, self.layers, inputs, memory.layers)
        else:
            layers = (*memory.layers, inputs)[-design.window :]
            outputs = self._run_afresh(xp, layers)

        # Only the change from hover is in single precision, which keeps its error under 0.001 rpm.
        changes, top = rows.unstack(rows.matmul(outputs, self._mixing)), design.airframe.max_rpm
        rpm = tuple(xp.clip(each, 0.0, top) for each in map(operator.add, changes, self._centre, strict=True))
        last_command = memory.last_command
        if last_command:
            applied = rows.stack(list(map(operator.sub, rpm, self._centre, strict=True)))
            last_command = tuple(rows.unstack(rows.matmul(applied, self._unmixing)))
        return RotorSpeeds(rpm), PolicyMemory(kept, last_command, layers)

    def _run_afresh(self, xp: Maths, window: tuple) -> Any:
        """The last output over a window, which repeats its first step until the flight has filled it."""
        states = network.rest_state(self.layers, window[0].shape[:-1])
        for inputs in (window[0],) * (self.design.window - len(window)) + window:
            outputs, states = network.run(xp.rows, self.layers, inputs, states)
        return outputs
