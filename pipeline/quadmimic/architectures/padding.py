"""A network's weights inside those of a larger one, its template, so that one compiled update trains many shapes.

Spare units have zero weights in and out, and a spare dense layer is the identity.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from quadmimic.architectures.shapes import Block, Network

Weights = list[np.ndarray]  # in Keras's order


class Padding:
    def __init__(self, network: Network, template: Network, inputs: int, window: int) -> None:
        *hidden, output = (block for block in network.blocks(window) if block.kind != "pool")
        larger_blocks = [block for block in template.blocks(window) if block.kind != "pool"]
        identity = Block("identity", hidden[-1].units)
        blocks = [*hidden, *[identity] * (len(template.dense_units) - len(network.dense_units)), output]
        self.activations = [block.activation for block in blocks if block.kind != "lstm"]
        self.trained: list[np.ndarray] = []  # for each of the template's weights, where the network's own lie
        self._spare: Weights = []
        self._shapes: list[tuple[int, ...]] = []
        own_inputs = inputs
        for block, larger in zip(blocks, larger_blocks, strict=True):
            gates = 4 if larger.kind == "lstm" else 1
            columns = np.tile(np.arange(larger.units) < block.units, gates)
            for leading in _leading_axes(block, larger, np.arange(inputs) < own_inputs, network.has_biases):
                self._add([*leading, columns], block is identity)
            own_inputs, inputs = block.units, larger.units

    def pad(self, weights: Weights) -> Weights:
        padded, own = [spare.copy() for spare in self._spare], iter(weights)
        for values, trained in zip(padded, self.trained, strict=True):
            if trained.any():
                values[trained] = next(own).ravel()
        return padded

    def strip(self, padded: Weights) -> Weights:
        parts = zip(padded, self.trained, self._shapes, strict=True)
        return [values[trained].reshape(shape) for values, trained, shape in parts if trained.any()]

    def _add(self, axes: Sequence[np.ndarray], identity: bool) -> None:
        """A weight, from which places along each of its axes are used."""
        used = np.logical_and.reduce(np.meshgrid(*axes, indexing="ij"))
        self.trained.append(used & (not identity))
        spare = used * np.eye(*used.shape) if identity and used.ndim == 2 else np.zeros(used.shape)
        self._spare.append(spare.astype(np.float32))
        self._shapes.append(tuple(int(axis.sum()) for axis in axes))


def _leading_axes(block: Block, larger: Block, inputs: np.ndarray, biases: bool) -> Iterator[list[np.ndarray]]:
    """For each of a layer's weights, the places used along every axis but the last."""
    yield [np.ones(larger.width, bool), inputs] if larger.kind == "convolution" else [inputs]
    if larger.kind == "lstm":
        yield [np.arange(larger.units) < block.units]
    if biases:
        yield []
