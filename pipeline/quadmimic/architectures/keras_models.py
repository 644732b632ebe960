"""Networks in Keras, from built-in causal layers only, and their way into and out of `.h5` bytes."""

import logging
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from quadmimic.architectures.shapes import Block, Network
from quadmimic.control.neural import network as runtime
from quadmimic.maths.tensors import keras, tf

# Keras calls `.h5` a legacy format at every save; it is the format that our users' tools read.
logging.getLogger("absl").addFilter(lambda record: "HDF5 file" not in record.getMessage())


def build(network: Network, inputs: int, window: int, seed: int) -> Any:
    """A model from `[flights, steps, inputs]` to `[flights, steps, 4]`, for any number of steps."""
    random.seed(seed)  # Keras's initializers draw their seeds here. Seeding TensorFlow would empty its caches.
    layers = []
    for index, block in enumerate(network.blocks(window)):
        layers += _layers(block, network.has_biases, f"{block.kind}_{index}")
    return _assemble(layers, inputs, network.family, seed)


def reshaped(model: Any, inputs: int, seed: int) -> Any:
    """The same layers with new weights, for another number of inputs."""
    keras.utils.set_random_seed(seed)
    return _assemble([type(layer).from_config(layer.get_config()) for layer in model.layers], inputs, model.name, seed)


def array_layers(model: Any) -> tuple[runtime.Layer, ...]:
    """The model's present weights as the runtime's layers."""
    return _streaming(model, np.concatenate, lambda weight: weight.numpy())


def tensor_layers(model: Any) -> tuple[runtime.Layer, ...]:
    """The same over tensors, through which gradients reach the model's variables."""
    return _streaming(model, lambda parts: tf.concat(parts, axis=0), tf.convert_to_tensor)


def to_bytes(model: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "network.h5")
        model.save(path, include_optimizer=False)
        return path.read_bytes()


def from_bytes(content: bytes) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "network.h5")
        path.write_bytes(content)
        return keras.models.load_model(path, compile=False)


def _assemble(layers: list, inputs: int, name: str, seed: int) -> Any:
    model = keras.Sequential([keras.Input((None, inputs), name="features"), *layers], name=name)
    rng = np.random.default_rng(seed)
    for layer in model.layers:
        if isinstance(layer, keras.layers.Conv1D):
            layer.kernel.assign(_present_only(rng, *layer.kernel.shape))
    return model


def _streaming(model: Any, stack: Callable, read: Callable) -> tuple[runtime.Layer, ...]:
    described = [(type(each).__name__, each.get_config(), list(map(read, each.weights))) for each in model.layers]
    return runtime.from_keras(described, model.input_shape[-1], stack)


def _layers(block: Block, biases: bool, name: str) -> list:
    if block.kind == "lstm":
        return [keras.layers.LSTM(block.units, return_sequences=True, use_bias=biases, name=name)]
    if block.kind == "pool":
        return [
            keras.layers.ZeroPadding1D((block.width - 1, 0), name=f"pad_{name}"),
            keras.layers.MaxPooling1D(block.width, strides=1, name=name),
        ]
    shared = {"activation": block.activation, "use_bias": biases, "name": name}
    if block.kind == "convolution":
        return [keras.layers.Conv1D(block.units, block.width, padding="causal", **shared)]
    return [keras.layers.Dense(block.units, **shared)]


def _present_only(rng: np.random.Generator, width: int, inputs: int, units: int) -> np.ndarray:
    """A kernel that starts with weights on the present step alone, as random ones on the past act as a delay."""
    kernel = np.zeros((width, inputs, units), np.float32)
    kernel[-1] = rng.normal(0, np.sqrt(2 / (inputs + units)), (inputs, units))
    return kernel
