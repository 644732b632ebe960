"""Causal Keras layers, run one step at a time with explicit state, on any kind of array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.maths.rows import Algebra, Rows

ACTIVATIONS = ("linear", "relu", "tanh", "sigmoid")
_ZERO, _HALF = np.array(0.0, np.float32), np.array(0.5, np.float32)  # faster operands than Python floats


class Layer(Protocol):
    @property
    def state_sizes(self) -> tuple[int, ...]: ...

    def step(self, algebra: Algebra, x: Rows, state: tuple) -> tuple[Rows, tuple]: ...


@dataclass(frozen=True, slots=True)
class Convolution:
    """A causal convolution, which is a dense layer when its width is 1."""

    kernel: Any  # [width × inputs, units], oldest step first
    bias: Any | None  # [units]
    activation: str
    width: int = 1

    @property
    def state_sizes(self) -> tuple[int, ...]:
        return (self.kernel.shape[0] // self.width * (self.width - 1),) if self.width > 1 else ()

    def step(self, algebra: Algebra, x: Rows, state: tuple) -> tuple[Rows, tuple]:
        if state:
            inputs = x.shape[-1]
            x = algebra.join((state[0], x))
            state = (x[..., inputs:],)
        y = algebra.matmul(x, self.kernel)
        if self.bias is not None:
            y = y + self.bias
        if self.activation == "relu":
            return algebra.maximum(y, _ZERO), state
        if self.activation == "sigmoid":
            return algebra.tanh(y * _HALF) * _HALF + _HALF, state
        return (algebra.tanh(y) if self.activation == "tanh" else y), state


@dataclass(frozen=True, slots=True)
class Lstm:
    """An LSTM whose four gates come from one product and one tanh, as σ(x) = (1 + tanh(x / 2)) / 2."""

    kernel: Any  # [inputs + units, 4 × units]: input, forget, candidate and output gates; σ's are halved
    bias: Any | None

    @classmethod
    def from_keras(cls, kernel: Any, bias: Any | None) -> Lstm:
        """From Keras's input and recurrent kernels, one above the other."""
        halves = np.repeat(np.array([0.5, 0.5, 1.0, 0.5], np.float32), kernel.shape[1] // 4)
        return cls(kernel * halves, None if bias is None else bias * halves)

    @property
    def state_sizes(self) -> tuple[int, ...]:
        return (self.kernel.shape[1] // 4,) * 2

    def step(self, algebra: Algebra, x: Rows, state: tuple) -> tuple[Rows, tuple]:
        hidden, cell = state
        n = hidden.shape[-1]
        sums = algebra.matmul(algebra.join((x, hidden)), self.kernel)
        squashed = algebra.tanh(sums if self.bias is None else sums + self.bias)
        gates = squashed * _HALF + _HALF
        cell = gates[..., n : 2 * n] * cell + gates[..., :n] * squashed[..., 2 * n : 3 * n]
        hidden = gates[..., 3 * n :] * algebra.tanh(cell)
        return hidden, (hidden, cell)


@dataclass(frozen=True, slots=True)
class MaxPool:
    """The largest of the last `width` steps, with zeros before the first."""

    units: int
    width: int

    @property
    def state_sizes(self) -> tuple[int, ...]:
        return (self.units,) * (self.width - 1)

    def step(self, algebra: Algebra, x: Rows, state: tuple) -> tuple[Rows, tuple]:
        largest = x
        for earlier in state:
            largest = algebra.maximum(largest, earlier)
        return largest, (*state, x)[1:]


def rest_state(layers: Sequence[Layer], swarm: tuple[int, ...] = ()) -> tuple:
    return tuple(tuple(np.zeros((*swarm, size), np.float32) for size in layer.state_sizes) for layer in layers)


def run(algebra: Algebra, layers: Sequence[Layer], x: Rows, states: tuple) -> tuple[Rows, tuple]:
    """One step through every layer."""
    new_states = []
    for layer, state in zip(layers, states, strict=True):
        x, state = layer.step(algebra, x, state)
        new_states.append(state)
    return x, tuple(new_states)


def weights_of(layers: Sequence[Layer]) -> list:
    return [getattr(layer, name) for layer in layers for name in _weight_names(layer)]


def with_weights(layers: Sequence[Any], weights: Sequence[Any]) -> tuple[Layer, ...]:
    """The same layers with other weights, in the order of `weights_of`."""
    remaining = iter(weights)
    return tuple(replace(layer, **{name: next(remaining) for name in _weight_names(layer)}) for layer in layers)


def _weight_names(layer: Layer) -> list[str]:
    return [name for name in ("kernel", "bias") if getattr(layer, name, None) is not None]


def multiply_adds(layers: Sequence[Layer]) -> int:
    return sum(int(np.prod(layer.kernel.shape)) for layer in layers if hasattr(layer, "kernel"))


def from_keras(described: Sequence[tuple[str, dict, list]], inputs: int, stack: Callable) -> tuple[Layer, ...]:
    """Streaming layers from each Keras layer's class name, configuration and weights, arrays or tensors.

    `stack` joins matrices along their first axis.
    """
    layers: list[Layer] = []
    for kind, config, weights in described:
        bias = weights[-1] if config.get("use_bias") else None
        if kind == "LSTM" and (config["activation"], config["recurrent_activation"]) == ("tanh", "sigmoid"):
            layers.append(Lstm.from_keras(stack(weights[:2]), bias))
            inputs = weights[1].shape[0]
        elif kind in ("Dense", "Conv1D") and config["activation"] in ACTIVATIONS:
            kernel = weights[0]
            layer = Convolution(kernel, bias, config["activation"])
            if kind == "Conv1D":
                width = kernel.shape[0]
                layer = replace(layer, kernel=stack([kernel[tap] for tap in range(width)]), width=width)
            layers.append(layer)
            inputs = kernel.shape[-1]
        elif kind == "MaxPooling1D" and 1 <= config["pool_size"][0] <= 64:
            layers.append(MaxPool(inputs, config["pool_size"][0]))
        elif kind not in ("InputLayer", "ZeroPadding1D"):
            raise QuadmimicError(
                f"it has a {kind} layer, or an activation in one, that NNControl cannot run. It runs LSTM, causal "
                f"Conv1D, MaxPooling1D and Dense layers, with {', '.join(ACTIVATIONS)}."
            )
    return tuple(layers)
