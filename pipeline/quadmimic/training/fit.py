"""Supervised training of one network on windows."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from quadmimic.architectures import keras_models
from quadmimic.architectures.shapes import Network
from quadmimic.control import network as runtime
from quadmimic.control.model import Scales
from quadmimic.dataset.windows import Examples
from quadmimic.maths.tensors import compiled, keras, tf
from quadmimic.training.settings import Training

HUBER_KNEE = 0.01  # of a label's scale
UPDATES_PER_DRAW = 50
Weights = list[np.ndarray]


def cosine_schedule(peak: float, update: int, updates: int) -> float:
    """A short warm-up, as the optimizer starts without its averages, then half a cosine down to zero."""
    warm_up = min(1.0, (update + 1) / min(100, updates / 10))
    return peak * warm_up * (1 + math.cos(math.pi * update / updates)) / 2


class Trainer:
    """A Keras model with its compiled update. Compiling takes seconds, so `trainer_for` keeps a few."""

    def __init__(self, network: Network, inputs: int, training: Training) -> None:
        self.network, self.inputs, self.training = network, inputs, training
        self.model = keras_models.build(network, inputs, training.window, seed=0)
        self._optimizer = keras.optimizers.Adam(global_clipnorm=training.gradient_clip)
        self._optimizer.build(self.model.trainable_variables)
        self._update = compiled(self._one_update)
        self._cancels_biases = network.exact_hover and network.has_biases
        self._scored = training.window if training.labels == "every_step" else 1
        # An ANN's first scored step needs a whole window behind it.
        self._steps = training.window + (self._scored - 1 if network.is_ann else 0)

    def fresh_weights(self, seed: int) -> Weights:
        return keras_models.build(self.network, self.inputs, self.training.window, seed).get_weights()

    def start_from(self, weights: Weights) -> None:
        self.model.set_weights(weights)
        for variable in self._optimizer.variables:
            variable.assign(tf.zeros(variable.shape, variable.dtype))

    def fit(
        self,
        examples: Examples,
        updates: int,
        learning_rate: float,
        rng: np.random.Generator,
        progress: Callable[[int], object] = lambda updates: None,
    ) -> None:
        batch, annealed = self.training.batch, self.training.schedule == "cosine"
        per_draw = max(1, min(UPDATES_PER_DRAW, 1024 // batch))
        deadline = time.monotonic() + (self.training.max_seconds or math.inf)
        for first in range(0, updates, per_draw):
            count = min(per_draw, updates - first)
            inputs, outputs = examples.windows(rng, count * batch, self._steps)
            for offset, (x, y) in enumerate(zip(np.split(inputs, count), np.split(outputs, count), strict=True)):
                rate = cosine_schedule(learning_rate, first + offset, updates) if annealed else learning_rate
                loss = self._update(x, y[:, -self._scored :], np.float32(rate))
            progress(count)
            if not np.isfinite(loss) or time.monotonic() > deadline:
                break  # if it diverged, `validate` will say so
        if self._cancels_biases:
            self.model.layers[-1].bias.assign_sub(self._at_hover()[0, 0])

    def validate(self, examples: Examples, scales: Scales) -> dict[str, float]:
        """Errors at the last step of fixed windows, so that both kinds of training are measured alike."""
        training = self.training
        inputs, outputs = examples.windows(np.random.default_rng(0), training.validation_windows, training.window)
        layers = keras_models.array_layers(self.model)
        states = runtime.rest_state(layers, (len(inputs),))
        with np.errstate(all="ignore"):
            for step in inputs.swapaxes(0, 1):
                predicted, states = runtime.run(runtime.MANY_ROWS, layers, step, states)
            errors = (predicted - outputs[:, -1]).astype(float)
            scores = {
                "loss": self._penalty(errors).mean(),
                "mse": np.square(errors).mean(),
                "rpm_error": np.sqrt(np.square(errors @ scales.output_mixing).mean()),
            }
        # keras-tuner cancels promotions over a NaN, but ranks infinity last.
        return {name: float(value) if np.isfinite(value) else math.inf for name, value in scores.items()}

    def _at_hover(self) -> Any:
        return self.model(tf.zeros((1, 1, self.inputs))) if self._cancels_biases else 0.0

    def _penalty(self, errors: Any) -> Any:
        squares = errors * errors
        return squares if self.training.loss == "mse" else (squares + HUBER_KNEE**2) ** 0.5 - HUBER_KNEE

    def _one_update(self, inputs: Any, labels: Any, learning_rate: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(self._penalty(self.model(inputs)[:, -self._scored :] - self._at_hover() - labels))
        self._optimizer.learning_rate.assign(learning_rate)
        self._optimizer.apply(tape.gradient(loss, self.model.trainable_variables))
        for layer in self.model.layers:
            if isinstance(layer, keras.layers.Conv1D):
                # The past predicts a smooth teacher by coincidence, which does not survive the closed loop.
                past = (np.arange(layer.kernel.shape[0])[::-1, None, None] > 0).astype(np.float32)
                layer.kernel.assign(layer.kernel * tf.exp(-learning_rate * self.training.past_decay * past))
        return loss


def trainer_for(network: Network, inputs: int, training: Training) -> Trainer:
    return _kept_trainer(replace(network, learning_rate=1.0), inputs, training)


_kept_trainer = lru_cache(maxsize=6)(Trainer)
