"""The optimizer of Vyas et al., "SOAP: Improving and Stabilizing Shampoo using Adam".

It is Adam, run in the eigenbasis of each weight matrix's gradient covariances, where the gradient's
entries are nearly uncorrelated and so can be scaled one by one.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from string import ascii_lowercase
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from quadmimic.maths.tensors import assign, tf, values_of

MAX_ROTATED = 256  # a longer side costs more to rotate than it saves, and keeps Adam's own axes
EPSILON = 1e-8
_THREADS = ThreadpoolController()
_EINSUM = partial(np.einsum, optimize=True)


class Soap:
    """Call `apply` in a compiled update, and `refresh` after each compiled call.

    Eigenvectors are left to LAPACK, outside the compiled code, as XLA takes seconds to compile its own.
    """

    def __init__(
        self,
        variables: Sequence[Any],
        clip: float,
        refresh_every: int = 20,
        mean_decay: float = 0.95,
        square_decay: float = 0.99,
        max_rotated: int = MAX_ROTATED,
    ) -> None:
        self._clip, self._refresh_every = clip, refresh_every
        self._decays = mean_decay, square_decay
        self._updates = tf.Variable(0.0, trainable=False)
        self._refreshed_at = tf.Variable(0.0, trainable=False)
        self._weights = [_Weight(variable, max_rotated) for variable in variables]
        # All that a checkpoint needs besides the weights themselves.
        self.variables = [self._updates, self._refreshed_at, *(each for one in self._weights for each in one.state)]
        self._at_start = values_of(self.variables)

    @classmethod
    def as_adam(cls, variables: Sequence[Any], clip: float) -> Soap:
        return cls(variables, clip, mean_decay=0.9, square_decay=0.999, max_rotated=0)

    def reset(self) -> None:
        assign(self.variables, self._at_start)

    def apply(self, gradients: Sequence[Any], learning_rate: Any) -> Any:
        """One update, or none if a gradient is not finite. Returns the gradients' norm before clipping."""
        norm = tf.linalg.global_norm(gradients)
        finite = tf.math.is_finite(norm)
        counts = tf.cast(finite, tf.float32)
        updates = tf.maximum(self._updates.assign_add(counts), 1.0)
        mean_share, square_share = (counts * (1 - decay) for decay in self._decays)
        mean_bias, square_bias = (1 - decay**updates for decay in self._decays)
        step = counts * learning_rate * tf.sqrt(square_bias) / mean_bias
        shrink = self._clip / tf.maximum(norm, self._clip)
        for weight, gradient in zip(self._weights, gradients, strict=True):
            weight.update(tf.where(finite, gradient * shrink, 0.0), step, mean_share, square_share)
        return norm

    def refresh(self) -> None:
        """Turn to the present eigenvectors, if that is due: early on, each time that the updates have doubled."""
        updates, last = float(self._updates.numpy()), float(self._refreshed_at.numpy())
        if updates - last >= min(self._refresh_every, max(last, 1)):
            self._refreshed_at.assign(updates)
            # On matrices this small more threads only spin, which on a busy machine tripled a training's time.
            with _THREADS.limit(limits=1, user_api="blas"):
                for weight in self._weights:
                    weight.refresh()


class _Weight:
    """One variable, with Adam's averages in the eigenbasis of each of its axes that is short enough."""

    def __init__(self, variable: Any, max_rotated: int) -> None:
        self.variable, self.shape = variable, tuple(variable.shape)
        if len(self.shape) > 2 and math.prod(self.shape[:-1]) <= max_rotated:
            self.shape = math.prod(self.shape[:-1]), self.shape[-1]
        sides = range(len(self.shape)) if len(self.shape) > 1 else ()
        rotated = [axis for axis in sides if 1 < self.shape[axis] <= max_rotated]
        self.mean, self.square = _kept(np.zeros(self.shape)), _kept(np.zeros(self.shape))
        self.covariances = {axis: _kept(np.zeros((self.shape[axis],) * 2)) for axis in rotated}
        self.bases = {axis: _kept(np.eye(self.shape[axis])) for axis in rotated}
        self.state = [self.mean, self.square, *self.covariances.values(), *self.bases.values()]

    def update(self, gradient: Any, step: Any, mean_share: Any, square_share: Any) -> None:
        gradient = tf.reshape(gradient, self.shape)
        for axis, covariance in self.covariances.items():
            others = [other for other in range(len(self.shape)) if other != axis]
            _blend(covariance, tf.tensordot(gradient, gradient, [others, others]), square_share)
        for axis, basis in self.bases.items():
            gradient = _along(axis, gradient, basis, tf.einsum)
        mean, square = _blend(self.mean, gradient, mean_share), _blend(self.square, gradient * gradient, square_share)
        change = step * mean / (tf.sqrt(square) + EPSILON)
        for axis, basis in self.bases.items():
            change = _along(axis, change, tf.transpose(basis), tf.einsum)
        self.variable.assign_sub(tf.reshape(change, self.variable.shape))

    def refresh(self) -> None:
        if not self.bases:
            return
        mean, square = self.mean.numpy(), self.square.numpy()
        for axis, basis in self.bases.items():
            vectors = np.linalg.eigh(self.covariances[axis].numpy()).eigenvectors
            turn = basis.numpy().T @ vectors
            mean, square = _along(axis, mean, turn, _EINSUM), _along(axis, square, turn**2, _EINSUM)
            basis.assign(vectors)
        self.mean.assign(mean)
        self.square.assign(square)


def _along(axis: int, values: Any, matrix: Any, einsum: Callable) -> Any:
    """`values @ matrix`, on any axis."""
    axes = ascii_lowercase[: len(values.shape)]
    return einsum(f"{axes},{axes[axis]}z->{axes.replace(axes[axis], 'z')}", values, matrix)


def _kept(values: np.ndarray) -> Any:
    return tf.Variable(values.astype(np.float32), trainable=False)


def _blend(average: Any, newest: Any, share: Any) -> Any:
    return average.assign_add(share * (newest - average))
