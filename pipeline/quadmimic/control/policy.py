"""A whole neural controller as one pure step: features, scales, network and mixing."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from quadmimic.control import features, network
from quadmimic.control.model import Design
from quadmimic.control.network import Algebra, Layer
from quadmimic.maths import Maths, Rotors
from quadmimic.physics.state import Reference, State


class PolicyMemory(NamedTuple):
    """All zeros is the start of a flight."""

    features: features.FeatureMemory
    last_command: tuple  # the last outputs after clipping; empty unless the features use them
    layers: tuple  # each layer's state; or the window so far, for a model that does not stream


class Policy:
    """Runs in NNControl, under the gradient tape, and over the symbols that become the exports."""

    def __init__(self, design: Design, layers: Sequence[Layer]) -> None:
        self.design, self.layers = design, layers
        scales = design.scales
        self._offset = scales.input_offset.astype(np.float32) if scales.input_offset.any() else None
        self._gain = (1 / scales.input_scale).astype(np.float32)
        self._mixing = scales.output_mixing.astype(np.float32)
        self._unmixing = np.linalg.pinv(scales.output_mixing).astype(np.float32)
        self._centre = scales.output_offset.tolist()

    def rest(self, swarm: tuple[int, ...] = ()) -> PolicyMemory:
        layers = network.rest_state(self.layers, swarm) if self.design.streaming else ()
        return PolicyMemory(features.FeatureMemory(), (0.0,) * 4 * self.design.features.last_command, layers)

    def step(
        self, xp: Maths, algebra: Algebra, memory: PolicyMemory, state: State, target: Reference
    ) -> tuple[Rotors, PolicyMemory]:
        design = self.design
        values, kept = design.features.observe(xp, memory.features, state, target, memory.last_command, 1 / design.rate)
        inputs = algebra.stack(values)
        inputs = (inputs if self._offset is None else inputs - self._offset) * self._gain
        if design.streaming:
            outputs, layers = network.run(algebra, self.layers, inputs, memory.layers)
        else:
            layers = (*memory.layers, inputs)[-design.window :]
            outputs = self._run_afresh(algebra, layers)

        # Single precision is spent on the change from hover alone, where it is good to 1e-3 rpm.
        changes, top = algebra.unstack(algebra.matmul(outputs, self._mixing)), design.airframe.max_rpm
        rpm = tuple([xp.minimum(xp.maximum(each, 0.0), top) for each in map(operator.add, changes, self._centre)])
        last_command = memory.last_command
        if last_command:
            applied = algebra.stack(list(map(operator.sub, rpm, self._centre)))
            last_command = algebra.unstack(algebra.matmul(applied, self._unmixing))
        return rpm, PolicyMemory(kept, last_command, layers)

    def _run_afresh(self, algebra: Algebra, window: tuple) -> Any:
        """The last output over a window, which repeats its first step until the flight has filled it."""
        states = network.rest_state(self.layers, window[0].shape[:-1])
        for inputs in (window[0],) * (self.design.window - len(window)) + window:
            outputs, states = network.run(algebra, self.layers, inputs, states)
        return outputs
