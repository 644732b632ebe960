"""What fine-tuning can improve: the geometric law with or without a network on top, or DSLPID's gains."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from itertools import batched
from typing import Any

import numpy as np

from quadmimic.architectures import keras_models
from quadmimic.control.geometric.correction import INPUT_NAMES, SIGNAL_NAMES, Corrector
from quadmimic.control.geometric.gains import schedule_toml, scheduled
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.control.geometric.law import Geometric
from quadmimic.control.law import Law
from quadmimic.control.neural import network
from quadmimic.control.neural.model import CorrectingDesign
from quadmimic.control.pid import dslpid
from quadmimic.control.pid.controller import PidTuning
from quadmimic.maths import FLOATS, Maths
from quadmimic.maths.tensors import keras, tf
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.state import LEVELS
from quadmimic.training.finetuning.settings import Finetuning

SCHEDULE_PACE = 2.0  # the schedule's learning rate over the network's
MAX_FORGET_BIAS = 3.0  # of a new LSTM's gates, so that some of its units remember for a second


class Student(ABC):
    airframe: Airframe
    rate: int
    variables: list
    updates: int
    learning_rate: float
    outputs: tuple[str, ...] = ("rpm",)
    differentiable, any_rate = True, False

    @abstractmethod
    def rest(self) -> Any:
        """One drone's memory at the start of a flight."""

    @abstractmethod
    def weights(self, output: str) -> list:
        """The matrices and biases that the law reads, as tensors made from the variables."""

    @abstractmethod
    def law(self, xp: Maths, weights: list[np.ndarray], knowledge: Knowledge, output: str) -> Law:
        """With arrays in place of `weights`, for a batch of drones."""

    @abstractmethod
    def file(self, record: dict[str, Any]) -> bytes: ...

    def precondition(self) -> None:
        """Move the variables to a better start, after the input has been scored and before the first update."""

    def masked(self, gradients: list) -> list:
        """The gradients, with zeros for the weights that must stay fixed."""
        return gradients

    def constrain(self) -> None:
        """Restore the fixed weights after an update."""

    def persistence(self) -> Any:
        """How far the controller's memory is from fading by itself; zero where it fades."""
        return tf.constant(0.0)


class GeometricStudent(Student):
    """The gains' schedule. For one airframe it learns only their values, and keeps the slopes."""

    any_rate = True

    def __init__(
        self, schedule: np.ndarray, airframe: Airframe, rate: int, outputs: tuple[str, ...], settings: Finetuning
    ) -> None:
        self.airframe, self.rate, self.outputs, self._start = airframe, rate, outputs, schedule
        self.updates, self.learning_rate = settings.budget(settings.gain_updates), 3 * settings.learning_rate
        learnt = schedule.shape[-1] if settings.tasks.other_airframes else 1
        self._changes = {name: tf.Variable(tf.zeros((schedule.shape[1], learnt))) for name in outputs}
        self.variables = list(self._changes.values())

    def rest(self) -> Any:
        weights = [np.array(each) for each in self.weights(self.outputs[0])]
        return self.law(FLOATS, weights, Knowledge.of(self.airframe), self.outputs[0]).rest()

    def weights(self, output: str) -> list:
        return [tf.transpose(self._table(output))]

    def law(self, xp: Maths, weights: list[np.ndarray], knowledge: Knowledge, output: str) -> Geometric:
        return Geometric(knowledge, output, partial(scheduled, weights[0]), watches_rotors=False)

    def schedule(self) -> np.ndarray:
        return np.array([self._table(output) for output in LEVELS], float)

    def file(self, record: dict[str, Any]) -> bytes:
        return (
            f"# The geometric controller's gains, from `quadmimic finetune`.\n{schedule_toml(self.schedule())}".encode()
        )

    def _table(self, output: str) -> Any:
        start = tf.constant(self._start[list(LEVELS).index(output)], tf.float32)
        if output not in self._changes:
            return start
        change = SCHEDULE_PACE * self._changes[output]
        return start + tf.pad(change, [[0, 0], [0, start.shape[1] - change.shape[1]]])


class CorrectingStudent(GeometricStudent):
    """A network on top of the geometric law, and that law's schedule with it."""

    def __init__(self, design: CorrectingDesign, model: Any, settings: Finetuning) -> None:
        super().__init__(design.schedule, design.airframe, design.rate, design.outputs, settings)
        model = _with_todays_inputs(model, design.input_names, settings.seed)
        self.design, self.model = replace(design, input_names=INPUT_NAMES), model
        self.updates, self.learning_rate = settings.budget(settings.updates), settings.learning_rate
        # The biases stay at zero, so that there is no correction without an error.
        self.variables = [*(each.value for each in model.trainable_variables if each.ndim > 1), *self.variables]
        self._mask = _context_mask(model)

    def weights(self, output: str) -> list:
        return [*super().weights(output), *network.weights_of(keras_models.tensor_layers(self.model))]

    def law(self, xp: Maths, weights: list[np.ndarray], knowledge: Knowledge, output: str) -> Geometric:
        layers = network.with_weights(keras_models.tensor_layers(self.model), weights[1:])
        return replace(super().law(xp, weights, knowledge, output), corrector=Corrector(layers))

    def masked(self, gradients: list) -> list:
        return [gradients[0] * self._mask, *gradients[1:]]

    def constrain(self) -> None:
        self.variables[0].assign(self.variables[0] * self._mask)

    def file(self, record: dict[str, Any]) -> bytes:
        provenance = {**self.design.provenance, "finetuning": record}
        design = replace(self.design, schedule=self.schedule(), provenance=provenance)
        return design.attach(keras_models.to_bytes(self.model))


def _with_todays_inputs(model: Any, names: tuple[str, ...], seed: int) -> Any:
    """The same network, taking `INPUT_NAMES` in place of `names`. An input that it lacked gets zero weights."""
    first, *others = model.get_weights()
    kernel = np.zeros((*first.shape[:-2], len(INPUT_NAMES), first.shape[-1]), first.dtype)
    kernel[..., [INPUT_NAMES.index(name) for name in names], :] = first
    widened = keras_models.reshaped(model, len(INPUT_NAMES), seed)
    widened.set_weights([kernel, *others])
    return widened


def start_silent(model: Any, rng: np.random.Generator) -> None:
    """Set the weights of a new network on `INPUT_NAMES`, so that it corrects nothing yet."""
    first, *_, last = (each for each in model.weights if each.ndim > 1)
    kernel = first.numpy() * _context_mask(model)
    if isinstance(model.layers[0], keras.layers.LSTM):
        units = model.layers[0].units
        kernel[INPUT_NAMES.index("one"), units : 2 * units] = rng.uniform(-1, MAX_FORGET_BIAS, units)
    first.assign(kernel)
    for weight in (last, *(each for each in model.weights if each.ndim == 1)):
        weight.assign(np.zeros(weight.shape))


def _context_mask(model: Any) -> np.ndarray:
    """A mask on the first kernel. Context may reach an LSTM's gates, but not its candidate or any other layer."""
    mask = np.ones(model.weights[0].shape, np.float32)
    context = mask[..., len(SIGNAL_NAMES) :, :]
    (np.split(context, 4, axis=-1)[2] if isinstance(model.layers[0], keras.layers.LSTM) else context)[:] = 0
    return mask


class PidStudent(Student):
    """Learns the logarithm of each gain, with x and y alike so that heading does not matter."""

    differentiable = False  # a PID that chatters or tumbles has gradients, but they are noise
    SMALLEST = dslpid.Gains(*[(0.02,) * 3] * 3, *[(100.0,) * 3] * 3)  # a gain of zero could never grow

    def __init__(self, tuning: PidTuning, airframe: Airframe, rate: int, settings: Finetuning) -> None:
        self.airframe, self.rate, self._tuning = airframe, rate, tuning
        self.updates, self.learning_rate = settings.budget(settings.gain_updates), 0.04
        self.variables = [tf.Variable(np.log(np.maximum(tuning.gains, self.SMALLEST))[:, 1:], dtype=tf.float32)]

    def rest(self) -> Any:
        return dslpid.PidMemory()

    def weights(self, output: str) -> list:
        return [tf.reshape(self.variables[0], (1, -1))]

    def law(self, xp: Maths, weights: list[np.ndarray], knowledge: Knowledge, output: str) -> Law:
        rows = xp.rows
        values = rows.unstack(rows.exp(rows.matmul(rows.stack([1.0]), weights[0])))
        gains = dslpid.Gains(*((level, level, vertical) for level, vertical in batched(values, 2, strict=True)))
        return dslpid.Pid.for_airframe(self.airframe, gains, self._tuning.limits)

    def file(self, record: dict[str, Any]) -> bytes:
        values = np.exp(self.variables[0].numpy())[:, [0, 0, 1]]
        gains = {name: [float(f"{x:.4g}") for x in row] for name, row in zip(dslpid.Gains._fields, values, strict=True)}
        tuning = self._tuning.overridden({**gains, "limited": True})
        return f"# DSLPID's gains from `quadmimic finetune`, at {self.rate} Hz.\n{tuning.toml()}".encode()
