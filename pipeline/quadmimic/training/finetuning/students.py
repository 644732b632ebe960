"""What fine-tuning can improve: the geometric law with or without a network on top, or DSLPID's gains."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from quadmimic.architectures import keras_models
from quadmimic.control.geometric.law import Geometric
from quadmimic.control.geometric.schedule import Descriptors, GeometricGains, Knowledge, schedule_toml
from quadmimic.control.law import Law
from quadmimic.control.neural import corrections
from quadmimic.control.neural.model import Design
from quadmimic.control.neural.policy import CorrectingPolicy
from quadmimic.control.pid import dslpid
from quadmimic.control.pid.controller import PidTuning
from quadmimic.maths import Number
from quadmimic.maths.tensors import TENSORS, keras, tf
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.state import LEVELS
from quadmimic.training.finetuning.settings import Finetuning

SCHEDULE_PACE = 2.0  # its logarithms move this much further in an update than a network's weights
LONGEST_FORGETTING = 3.0  # bias of a new LSTM's forget gates, at most, so that some units remember for a second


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
    def law(self, knowledge: Knowledge, output: str, period: Number) -> Law:
        """At the present variables, for a batch of drones."""

    @abstractmethod
    def file(self, record: dict[str, Any]) -> bytes: ...

    def limber_up(self) -> None:
        """The first move, after the input has been scored and before any gradient."""

    def masked(self, gradients: list) -> list:
        """Without the parts that may not be learnt."""
        return gradients

    def constrain(self) -> None:
        """Undo what an update did to those parts."""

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
        return Geometric.for_airframe(self.airframe, self._start, "rpm").rest()

    def law(self, knowledge: Knowledge, output: str, period: Number) -> Any:
        descriptors: Descriptors = knowledge.describe(TENSORS, period)
        gains = GeometricGains(
            *tf.unstack(tf.exp(self._table(output) @ tf.stack([tf.ones_like(period), *descriptors])))
        )
        return Geometric(knowledge, output, lambda xp, dt: (gains, descriptors))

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

    def __init__(self, design: Design, model: Any, settings: Finetuning) -> None:
        assert design.schedule is not None
        super().__init__(design.schedule, design.airframe, design.rate, design.outputs, settings)
        self.design, self.model = design, model
        self.updates, self.learning_rate = settings.budget(settings.updates), settings.learning_rate
        # Biases stay at zero, or no error would give a correction.
        self.variables = [*(each.value for each in model.trainable_variables if each.ndim > 1), *self.variables]
        self._mask = _context_mask(model)

    def rest(self) -> Any:
        geometric = Geometric.for_airframe(self.airframe, self._start, "rpm")
        return CorrectingPolicy(geometric, keras_models.tensor_layers(self.model)).rest()

    def law(self, knowledge: Knowledge, output: str, period: Number) -> Law:
        return CorrectingPolicy(super().law(knowledge, output, period), keras_models.tensor_layers(self.model))

    def masked(self, gradients: list) -> list:
        return [gradients[0] * self._mask, *gradients[1:]]

    def constrain(self) -> None:
        self.variables[0].assign(self.variables[0] * self._mask)

    def file(self, record: dict[str, Any]) -> bytes:
        provenance = {**self.design.provenance, "finetuning": record}
        design = replace(self.design, schedule=self.schedule(), provenance=provenance)
        return design.attach(keras_models.to_bytes(self.model))


def start_silent(model: Any, rng: np.random.Generator) -> None:
    """Make a network with the corrections' inputs one that corrects nothing yet."""
    first, *_, last = (each for each in model.weights if each.ndim > 1)
    kernel = first.numpy() * _context_mask(model)
    if isinstance(model.layers[0], keras.layers.LSTM):
        units = model.layers[0].units
        kernel[corrections.INPUTS.index("one"), units : 2 * units] = rng.uniform(-1, LONGEST_FORGETTING, units)
    first.assign(kernel)
    for weight in (last, *(each for each in model.weights if each.ndim == 1)):
        weight.assign(np.zeros(weight.shape))


def _context_mask(model: Any) -> np.ndarray:
    """Of the first kernel: the context reaches an LSTM's gates and not its candidate, and no other layer at all."""
    mask = np.ones(model.weights[0].shape, np.float32)
    context = mask[..., len(corrections.SIGNALS) :, :]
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

    def law(self, knowledge: Knowledge, output: str, period: Number) -> Law:
        gains = dslpid.Gains(*((row[0], row[0], row[1]) for row in tf.unstack(tf.exp(self.variables[0]))))
        return dslpid.Pid.for_airframe(self.airframe, gains, self._tuning.limits)

    def file(self, record: dict[str, Any]) -> bytes:
        values = np.exp(self.variables[0].numpy())[:, [0, 0, 1]]
        gains = {name: [float(f"{x:.4g}") for x in row] for name, row in zip(dslpid.Gains._fields, values, strict=True)}
        tuning = self._tuning.overridden({**gains, "limited": True})
        return f"# DSLPID's gains from `quadmimic finetune`, at {self.rate} Hz.\n{tuning.toml()}".encode()
