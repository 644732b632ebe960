"""Supervised training of one network on windows."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from quadmimic.architectures import keras_models
from quadmimic.architectures.padding import Padding, Weights
from quadmimic.architectures.shapes import OUTPUTS, Network
from quadmimic.control.neural import network as runtime
from quadmimic.control.neural.model import Scales
from quadmimic.dataset.windows import Examples
from quadmimic.maths.rows import MANY_ROWS
from quadmimic.maths.tensors import compiled, keras, tf
from quadmimic.training.settings import Training
from quadmimic.training.soap import Soap

HUBER_KNEE = 0.01  # of a label's scale
MAX_UPDATES_PER_CALL, MAX_ROWS_PER_CALL = 20, 65_536
REFRESH_EVERY = 40  # updates


def cosine_schedule(peak: float, update: int, updates: int) -> float:
    """A short warm-up, as the optimizer starts without its averages, then half a cosine down to zero."""
    warm_up = min(1.0, (update + 1) / min(100, updates / 10))
    return peak * warm_up * (1 + math.cos(math.pi * update / updates)) / 2


class Trainer:
    """One network in training. Its updates run inside `template`, which may be larger and shared with others."""

    def __init__(self, network: Network, inputs: int, training: Training, seed: int, template: Network | None = None):
        self.model = keras_models.build(network, inputs, training.window, seed)
        self._inputs, self._training, template = inputs, training, template or network
        self._padding = Padding(network, template, inputs, training.window)
        uncompiled: dict = {"learning_rate": 1.0, "convolution_activation": "tanh", "dense_activation": "tanh"}
        self._template_shape = replace(template, family="ann" if template.is_ann else template.family, **uncompiled)

    def fit(
        self,
        examples: Examples,
        updates: int,
        learning_rate: float,
        rng: np.random.Generator,
        progress: Callable[[int], object] = lambda updates: None,
    ) -> None:
        training = self._training
        template = _cached_template(self._template_shape, self._inputs, _UpdateSettings.of(training))
        annealed = training.schedule == "cosine"
        deadline = time.monotonic() + (training.max_seconds or math.inf)
        template.load(self._padding, self.model.get_weights())
        for first in range(0, updates, template.updates_per_call):
            now = range(first, min(first + template.updates_per_call, updates))
            rates = [cosine_schedule(learning_rate, update, updates) if annealed else learning_rate for update in now]
            loss = template.update(examples, np.array(rates, np.float32), rng)
            progress(len(now))
            if not math.isfinite(loss) or time.monotonic() > deadline:
                break  # if it diverged, `validate` will say so
        self.model.set_weights(self._padding.strip(template.model.get_weights()))
        if template.cancels_biases and updates:
            self.model.layers[-1].bias.assign_sub(self._last_outputs(np.zeros((1, 1, self._inputs)))[0])

    def validate(self, examples: Examples, scales: Scales) -> dict[str, float]:
        """Errors at the last step of fixed windows, so that both kinds of training are measured alike."""
        training = self._training
        inputs, outputs = examples.windows(np.random.default_rng(0), training.validation_windows, training.window)
        with np.errstate(all="ignore"):
            errors = (self._last_outputs(inputs) - outputs[:, -1]).astype(float)
            scores = {
                "loss": _penalty(training.loss, errors).mean(),
                "mse": np.square(errors).mean(),
                "rpm_error": np.sqrt(np.square(errors @ scales.output_mixing).mean()),
            }
        # keras-tuner cancels promotions over a NaN, but ranks infinity last.
        return {name: float(value) if np.isfinite(value) else math.inf for name, value in scores.items()}

    def _last_outputs(self, windows: np.ndarray) -> np.ndarray:
        layers = keras_models.array_layers(self.model)
        states = runtime.rest_state(layers, (len(windows),))
        with np.errstate(all="ignore"):
            for step in windows.astype(np.float32).swapaxes(0, 1):
                outputs, states = runtime.run(MANY_ROWS, layers, step, states)
        return outputs


class _UpdateSettings(NamedTuple):
    """The settings that are compiled into an update."""

    window: int
    batch: int
    labels: str
    loss: str
    optimizer: str
    gradient_clip: float
    past_decay: float

    @classmethod
    def of(cls, training: Training) -> _UpdateSettings:
        return cls(*(getattr(training, name) for name in cls._fields))


class _Template:
    """A Keras model with its compiled update. Compiling costs as much as a whole trial, so a few are cached."""

    def __init__(self, network: Network, inputs: int, settings: _UpdateSettings) -> None:
        self.model = keras_models.build(network, inputs, settings.window, seed=0)
        self.cancels_biases = network.exact_hover and network.has_biases
        self.updates_per_call = max(
            1, min(MAX_UPDATES_PER_CALL, MAX_ROWS_PER_CALL // (settings.batch * settings.window))
        )
        self._settings = settings
        self._scored = settings.window if settings.labels == "every_step" else 1
        # An ANN's first scored step needs a whole window behind it.
        self._steps = settings.window + (self._scored - 1 if network.is_ann else 0)
        self._weights = self.model.trainable_variables
        self._trained = [tf.Variable(tf.zeros(weight.shape), trainable=False) for weight in self._weights]
        hidden = [
            layer for layer in self.model.layers[:-1] if isinstance(layer, keras.layers.Dense | keras.layers.Conv1D)
        ]
        self._activations = [_Activation() for _ in hidden]
        for layer, activation in zip(hidden, self._activations, strict=True):
            layer.activation = activation
        if settings.optimizer == "soap":
            self._optimizer = Soap(
                self._weights, settings.gradient_clip, REFRESH_EVERY, mean_decay=0.9, square_decay=0.95
            )
        else:
            self._optimizer = Soap.as_adam(self._weights, settings.gradient_clip)
        self._updates = self._looped(inputs)

    def load(self, padding: Padding, weights: Weights) -> None:
        """Replace the weights and activations with another network's, and reset the optimizer."""
        self.model.set_weights(padding.pad(weights))
        self._optimizer.reset()
        for variable, trained in zip(self._trained, padding.trained, strict=True):
            variable.assign(trained.astype(np.float32))
        for activation, name in zip(self._activations, padding.activations[:-1], strict=True):
            activation.choose(name)

    def update(self, examples: Examples, rates: np.ndarray, rng: np.random.Generator) -> float:
        """An update at each learning rate, and the last one's loss."""
        inputs, labels = examples.windows(rng, len(rates) * self._settings.batch, self._steps)
        loss = self._updates(inputs, labels[:, -self._scored :], rates)
        self._optimizer.refresh()
        return float(loss)

    def _looped(self, inputs: int) -> Callable:
        """The loop is in a graph, as a call from Python costs half an update.

        It is outside XLA, in whose loops a convolution on a CPU is thirty times slower.
        """
        update, batch = compiled(self._one_update), self._settings.batch
        rows = (self._steps, inputs), (self._scored, OUTPUTS)

        def updates(windows: Any, labels: Any, rates: Any) -> Any:
            x, y = (tf.reshape(each, (-1, batch, *shape)) for each, shape in zip((windows, labels), rows, strict=True))
            return tf.while_loop(
                lambda n, _: n < tf.size(rates), lambda n, _: (n + 1, update(x[n], y[n], rates[n])), (0, 0.0)
            )[1]

        signature = [tf.TensorSpec((None, *shape)) for shape in (*rows, ())]
        return tf.function(updates, input_signature=signature, autograph=False)

    def _one_update(self, inputs: Any, labels: Any, learning_rate: Any) -> Any:
        with tf.GradientTape() as tape:
            at_hover = self.model(tf.zeros_like(inputs[:1, :1])) if self.cancels_biases else 0.0
            errors = self.model(inputs)[:, -self._scored :] - at_hover - labels
            loss = tf.reduce_mean(_penalty(self._settings.loss, errors))
        gradients = tape.gradient(loss, self._weights)
        before = [tf.identity(weight) for weight in self._weights]
        self._optimizer.apply([each * mask for each, mask in zip(gradients, self._trained, strict=True)], learning_rate)
        for weight, trained, old in zip(self._weights, self._trained, before, strict=True):
            kept = 1.0
            if len(weight.shape) == 3:
                # Decay the weights on past steps. They predict a smooth teacher in the data, but not in a closed loop.
                past = (np.arange(weight.shape[0])[::-1, None, None] > 0).astype(np.float32)
                kept = tf.exp(-learning_rate * self._settings.past_decay * past)
            weight.assign(tf.where(trained > 0, weight * kept, old))
        return loss


class _Activation:
    """Any of our activations, chosen after compiling. σ(x) = tanh(x / 2) / 2 + 1 / 2."""

    def __init__(self) -> None:
        self._gain = tf.Variable(0.0, trainable=False)  # of the tanh; 0 is none
        self._slope = tf.Variable(0.0, trainable=False)  # below zero, where there is none

    def choose(self, name: str) -> None:
        self._gain.assign({"tanh": 1.0, "sigmoid": 0.5}.get(name, 0.0))
        self._slope.assign(float(name == "linear"))

    def __call__(self, x: Any) -> Any:
        gain = self._gain
        return tf.where(gain > 0, gain * tf.tanh(gain * x) + 1 - gain, tf.where(x > 0, x, self._slope * x))


def _penalty(loss: str, errors: Any) -> Any:
    squares = errors * errors
    return squares if loss == "mse" else (squares + HUBER_KNEE**2) ** 0.5 - HUBER_KNEE


_cached_template = lru_cache(maxsize=6)(_Template)
