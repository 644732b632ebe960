"""A step repeated on tensors, and the gradient back through it.

TensorFlow's own gradient of a loop stores every intermediate number with a kernel of its own, and a flight has
hundreds. This is gradient checkpointing: it stores what each step starts from, and recomputes the step on the way back.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from quadmimic.maths.tensors import keras, tf
from quadmimic.maths.tracing import leaves, with_leaves


class Packing:
    """Between a nest and one `[numbers, drones]` tensor. In the `template`, an array stands for a network's row."""

    def __init__(self, template: Any, drones: int) -> None:
        self._template = template
        self._shapes = [(drones, *each.shape) if type(each) is np.ndarray else (drones,) for each in leaves(template)]
        self._sizes = [int(np.prod(shape[1:])) for shape in self._shapes]
        self.shape = (sum(self._sizes), drones)

    def tensors(self, nest: Any) -> list:
        """The nest's numbers as tensors of fixed shapes. A loop needs those, and a step may return a plain float."""
        pairs = zip(leaves(nest), self._shapes, strict=True)
        return [tf.broadcast_to(tf.cast(each, tf.float32), shape) for each, shape in pairs]

    def nest(self, tensors: list) -> Any:
        return with_leaves(self._template, tensors)

    def pack(self, tensors: list) -> Any:
        return tf.reshape(_in_one_row(map(tf.transpose, tensors)), self.shape)

    def unpack(self, table: Any) -> list:
        pairs = zip(tf.split(table, self._sizes), self._shapes, strict=True)
        return [tf.transpose(part) if len(shape) == 2 else tf.reshape(part, shape) for part, shape in pairs]


class Recurrence(NamedTuple):
    step: Callable[[Any, Any], tuple[Any, Any]]  # from its index and a nest, to the next nest and some numbers
    packing: Packing
    steps: int

    def run(self, start: Any, outputs: int) -> tuple:
        """From a packed start: the packed end, the packed start of every step, and its `outputs` numbers."""
        numbers, drones = self.packing.shape

        def forwards(index: Any, tensors: list, log: Any) -> tuple:
            after, output = self._advance(index, tensors)
            row = _in_one_row(map(tf.transpose, (*tensors, *output)))
            # A `TensorArray` would reshape the row first, and XLA then copies the whole log at every step.
            return index + 1, after, keras.ops.slice_update(log, (index, 0), row)

        empty = tf.zeros((self.steps, (numbers + outputs) * drones))
        _, end, log = self._loop(forwards, 0, self.packing.unpack(start), empty)
        return self.packing.pack(end), *tf.split(tf.reshape(log, (self.steps, -1, drones)), [numbers, outputs], axis=1)

    def gradients(self, starts: Any, output_gradients: Any, variables: list) -> list:
        """A loss's gradients on the `variables` that the step reads, from its gradients on each step's outputs."""

        def backwards(index: Any, later: list, totals: list) -> tuple:
            tensors = self.packing.unpack(starts[index])
            with tf.GradientTape() as tape:
                tape.watch(tensors)
                after, output = self._advance(index, tensors)
            earlier, parts = tape.gradient(
                [*after, *output],
                (tensors, variables),
                [*later, *tf.unstack(output_gradients[index])],
                unconnected_gradients="zero",
            )
            return index - 1, earlier, list(map(tf.add, totals, parts, strict=True))

        nothing = self.packing.unpack(tf.zeros(self.packing.shape)), [tf.zeros(each.shape) for each in variables]
        return self._loop(backwards, self.steps - 1, *nothing)[-1]

    def _advance(self, index: Any, tensors: list) -> tuple[list, Any]:
        after, output = self.step(index, self.packing.nest(tensors))
        return self.packing.tensors(after), output

    def _loop(self, body: Callable, *carried: Any) -> Any:
        return tf.while_loop(lambda *_: True, body, carried, maximum_iterations=self.steps)


def _in_one_row(tensors: Iterable) -> Any:
    return tf.concat([tf.reshape(each, (1, -1)) for each in tensors], axis=1)
