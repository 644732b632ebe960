"""A network's weights inside those of a larger one, its frame, so that one compiled update trains many shapes.

Spare units have zero weights in and out, and a spare dense layer is the identity.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from quadmimic.architectures.shapes import Block, Network

Weights = list[np.ndarray]  # in Keras's order


class Padding:
    def __init__(self, network: Network, frame: Network, inputs: int, window: int) -> None:
        *hidden, output = (block for block in network.blocks(window) if block.kind != "pool")
        roomy = [block for block in frame.blocks(window) if block.kind != "pool"]
        identity = Block("identity", hidden[-1].units)
        blocks = [*hidden, *[identity] * (len(frame.dense_units) - len(network.dense_units)), output]
        self.activations = [block.activation for block in blocks if block.kind != "lstm"]
        self.trained: list[np.ndarray] = []  # for each of the frame's weights, where the network's own lie
        self._rest: Weights = []
        self._shapes: list[tuple[int, ...]] = []
        own_inputs = inputs
        for block, room in zip(blocks, roomy, strict=True):
            columns = np.tile(np.arange(room.units) < block.units, 4 if room.kind == "lstm" else 1)  # an LSTM's gates
            for leading in _leading_axes(block, room, np.arange(inputs) < own_inputs, network.has_biases):
                self._add([*leading, columns], block is identity)
            own_inputs, inputs = block.units, room.units

    def pad(self, weights: Weights) -> Weights:
        padded, own = [rest.copy() for rest in self._rest], iter(weights)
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
        rest = used * np.eye(*used.shape) if identity and used.ndim == 2 else np.zeros(used.shape)
        self._rest.append(rest.astype(np.float32))
        self._shapes.append(tuple(int(axis.sum()) for axis in axes))


def _leading_axes(block: Block, room: Block, inputs: np.ndarray, biases: bool) -> Iterator[list[np.ndarray]]:
    """For each of a layer's weights, the places used along every axis but the last."""
    yield [np.ones(room.width, bool), inputs] if room.kind == "convolution" else [inputs]
    if room.kind == "lstm":
        yield [np.arange(room.units) < block.units]
    if biases:
        yield []
