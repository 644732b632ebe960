"""Fine-tuning a network that gives rotor speeds by itself, as an imitation does."""

from dataclasses import replace
from typing import Any

import numpy as np

from quadmimic.architectures import keras_models
from quadmimic.architectures.keras_models import tensor_layers
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.control.law import Law
from quadmimic.control.neural import network
from quadmimic.control.neural.model import DirectDesign, Model, Scales
from quadmimic.control.neural.policy import DirectPolicy
from quadmimic.maths import Maths
from quadmimic.maths.tensors import keras, tf
from quadmimic.training.finetuning.settings import Finetuning
from quadmimic.training.finetuning.students import Student

# Typical sizes in hard flight. Adam takes equal steps on every weight, so inputs and outputs are scaled by these.
FEATURE_SIZES = {
    "error": 0.15, "velocity_error": 0.6, "up": 0.4, "yaw": 0.15, "rate_error": 4.0, "integral": 0.08,
    "target_acceleration": 6.0, "last": 1.5,
}  # fmt: skip
COMMAND_SIZE = 0.15  # of hover speed
LINEAR_RANGE_GROWTH, STARTING_GAIN = 8.0, 0.35
FADING = 0.2  # the largest share of a network's memory that should be left after a second


class DirectStudent(Student):
    def __init__(self, model: Model, settings: Finetuning) -> None:
        assert isinstance(model.design, DirectDesign)
        self.design = _agile_design(model.design, settings.widen)
        self.airframe, self.rate = self.design.airframe, self.design.rate
        self.updates, self.learning_rate = settings.budget(settings.updates), settings.learning_rate
        original = keras_models.from_bytes(model.content)
        self.model = keras_models.reshaped(original, len(self.design.features.names), settings.seed)
        if settings.from_scratch:
            self.model.layers[-1].kernel.assign(0.1 * self.model.layers[-1].kernel)  # so that it starts near hover
        else:
            self.model.set_weights(_same_behaviour(original, model.design, self.design))
        self.variables = [each.value for each in self.model.trainable_variables]
        self._saturates = not settings.from_scratch and "finetuning" not in model.design.provenance

    def precondition(self) -> None:
        """Shrink the first layer and grow the last, which keeps the shape of the response to small errors.

        An imitation saturates as early as DSLPID's torque limit does, and its rate loop is near instability.
        Training from there ends in chatter. With a lower gain and a wider linear range, it does not.
        """
        if self._saturates:
            self.model.weights[0].assign(self.model.weights[0] / LINEAR_RANGE_GROWTH)
            for last in self.model.layers[-1].weights:
                last.assign(last * LINEAR_RANGE_GROWTH * STARTING_GAIN)

    def rest(self) -> Any:
        return DirectPolicy(self.design, tensor_layers(self.model)).rest()

    def weights(self, output: str) -> list:
        return network.weights_of(tensor_layers(self.model))

    def law(self, xp: Maths, weights: list[np.ndarray], knowledge: Knowledge, output: str) -> Law:
        return DirectPolicy(self.design, network.with_weights(tensor_layers(self.model), weights))

    def persistence(self) -> Any:
        """A penalty on unstable LSTM memory. In a replay the drone does not answer, so it would amplify rounding."""
        total = tf.constant(0.0)
        for layer in self.model.layers:
            if isinstance(layer, keras.layers.LSTM):
                # At hover every gate is ½, so a step multiplies the cell by this matrix.
                step = 0.5 * tf.eye(layer.units) + 0.25 * tf.split(layer.cell.recurrent_kernel, 4, axis=1)[2]
                total += tf.nn.relu(_log_spectral_radius(step) - np.log(FADING) / self.rate)
        return total

    def file(self, record: dict[str, Any]) -> bytes:
        design = replace(self.design, provenance={**self.design.provenance, "finetuning": record})
        return design.attach(keras_models.to_bytes(self.model))


def _log_spectral_radius(matrix: Any) -> Any:
    """By Gelfand's formula at the 256th power, which XLA can differentiate."""
    total = 0.0
    for squarings in range(8):
        norm = tf.norm(matrix)
        total, matrix = total + tf.math.log(norm) / 2**squarings, (matrix / norm) @ (matrix / norm)
    return total + tf.math.log(tf.norm(matrix)) / 2**8


def _agile_design(design: DirectDesign, widen: tuple[str, ...]) -> DirectDesign:
    features = design.features.overridden(dict.fromkeys(widen, True))
    own = dict(zip(design.features.names, design.scales.input_scale, strict=True))
    sizes = np.array([FEATURE_SIZES.get(name.rpartition("_")[0]) or own[name] for name in features.names])
    airframe = design.airframe
    mixing = COMMAND_SIZE * airframe.hover_rpm * airframe.mixer.T
    return replace(design, features=features, scales=Scales(0 * sizes, sizes, design.scales.output_offset, mixing))


def _same_behaviour(model: Any, old: DirectDesign, new: DirectDesign) -> list[np.ndarray]:
    """The weights that, under the new features and scales, give the commands that `model` gave."""
    # Both mixings are the airframe's mixer with a scale on each row.
    shrink = np.linalg.norm(old.scales.output_mixing, axis=1) / np.linalg.norm(new.scales.output_mixing, axis=1)
    weights = model.get_weights()
    first = np.zeros((*weights[0].shape[:-2], len(new.features.names), weights[0].shape[-1]))
    units = np.ones(len(old.features.names))
    if old.features.last_command:
        units[-4:] = shrink
    rows = [new.features.names.index(name) for name in old.features.names]
    first[..., rows, :] = weights[0] * (new.scales.input_scale[rows] / (old.scales.input_scale * units))[:, None]
    last = len(model.layers[-1].weights)
    return [first, *weights[1:-last], *(each * shrink for each in weights[-last:])]
