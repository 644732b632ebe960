"""Scaled network inputs and outputs for whole flights, and the windows that are cut from them on the fly."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.neural.features import COMMANDS, Features
from quadmimic.control.neural.model import Scales
from quadmimic.dataset.store import Dataset, Flight, from_paper_states
from quadmimic.maths.compiled import Compiled
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.state import Reference, State

FLIGHTS_AT_ONCE = 256
SMALLEST_SCALE = 1e-3  # for a feature that hardly moves in the data; in its own SI unit


@dataclass(frozen=True)
class Examples:
    """The rows of several flights, one flight after another."""

    inputs: np.ndarray  # [rows, features], scaled
    outputs: np.ndarray  # [rows, 4], scaled
    lengths: np.ndarray  # [flights]

    def windows(self, rng: np.random.Generator, count: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and outputs of `count` windows, drawn evenly from all that lie within one flight."""
        room = np.maximum(self.lengths - steps + 1, 0)
        if not room.any():
            raise QuadmimicError(
                f"A window needs {steps} steps, and the longest flight of a split has {self.lengths.max()}. "
                "Use longer flights or a shorter window."
            )
        drawn = rng.integers(room.sum(), size=count)
        flight = np.searchsorted(np.cumsum(room), drawn, side="right")
        starts = drawn + (np.cumsum(self.lengths - room) - (self.lengths - room))[flight]
        rows = starts[:, None] + np.arange(steps)
        return self.inputs[rows], self.outputs[rows]

    def joined(self, other: Examples) -> Examples:
        return Examples(*(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        for name, values in vars(self).items():
            np.save(folder / f"{name}.npy", values)

    @classmethod
    def mapped(cls, folder: Path) -> Examples:
        """Mapped from disk, so that the workers of one machine share one copy."""
        return cls(*(np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in cls.__annotations__))


def prepare(dataset: Dataset, features: Features) -> tuple[Scales, Examples, Examples]:
    """Scales from the training flights alone, with the training and validation examples under them."""
    train, validation = dataset.part("train"), dataset.part("validation")
    if not train or not validation:
        raise QuadmimicError("Training needs a training flight and a validation flight. Add more flights.")
    labels = np.concatenate([flight.labels for flight in train])
    output_scales = _output_scales(labels, dataset.airframe, features)
    unscaled = Scales(np.zeros(1), np.ones(1), *output_scales)
    raw = make_examples(train, features, unscaled, dataset.rate)
    offset, scale = _input_scales(raw.inputs, features)
    raw.inputs[:] -= offset
    raw.inputs[:] /= scale
    scales = Scales(offset, scale, *output_scales)
    return scales, raw, make_examples(validation, features, scales, dataset.rate)


def make_examples(flights: Sequence[Flight], features: Features, scales: Scales, rate: int) -> Examples:
    lengths = np.array([len(flight) for flight in flights])
    inputs = np.empty((lengths.sum(), len(features.names)), np.float32)
    parts = np.split(inputs, np.cumsum(lengths)[:-1])
    longest_first = np.argsort(-lengths, kind="stable")
    while len(longest_first):
        # Flights are padded to the longest of their group, so a group holds only those of like length.
        alike = np.count_nonzero(lengths[longest_first[:FLIGHTS_AT_ONCE]] * 8 >= lengths[longest_first[0]])
        group, longest_first = longest_first[:alike], longest_first[alike:]
        observed = _observe([flights[index] for index in group], features, scales, rate)
        for drone, index in enumerate(group):
            parts[index][:] = (observed[: lengths[index], :, drone] - scales.input_offset) / scales.input_scale
    outputs = np.concatenate([scales.outputs_for(flight.labels) for flight in flights], dtype=np.float32)
    return Examples(inputs, outputs, lengths)


def _observe(flights: Sequence[Flight], features: Features, scales: Scales, rate: int) -> np.ndarray:
    """[steps, features, flights], by the same steps that NNControl takes."""
    steps = max(map(len, flights))
    columns = max(flight.targets.shape[1] for flight in flights)
    states = np.tile(np.array(State().flat())[:, None], (steps, 1, len(flights)))
    targets, commands = (np.zeros((steps, width, len(flights)), np.float32) for width in (columns, len(COMMANDS)))
    for drone, flight in enumerate(flights):
        states[: len(flight), :, drone] = np.transpose(from_paper_states(flight.states.T).flat())
        targets[: len(flight), : flight.targets.shape[1], drone] = flight.targets
        commands[1 : len(flight), :, drone] = scales.outputs_for(flight.applied[:-1])

    observed, memory = np.empty((steps, len(features.names), len(flights)), np.float32), features.rest()
    compiled = Compiled(features.observe)
    for step, (state, target, last) in enumerate(zip(states, targets, commands, strict=True)):
        nests = (memory, State.of(state), Reference.of(target.astype(float)), tuple(last))
        observed[step], memory = compiled.at(len(flights), nests, 1 / rate)(*nests)
    return observed


def _input_scales(inputs: np.ndarray, features: Features) -> tuple[np.ndarray, np.ndarray]:
    if features.kind == "absolute":  # the paper's equation 8
        return inputs.mean(axis=0, dtype=float), np.maximum(np.ptp(inputs, axis=0), SMALLEST_SCALE).astype(float)
    # No offset: zero must stay zero, so that a network without biases holds a hover exactly.
    return np.zeros(inputs.shape[1]), np.maximum(_root_mean_square(inputs), SMALLEST_SCALE)


def _output_scales(labels: np.ndarray, airframe: Airframe, features: Features) -> tuple[np.ndarray, np.ndarray]:
    if features.kind == "absolute" and len(airframe.rotors) == 4:  # equation 8 again, on each motor
        return labels.mean(axis=0, dtype=float), np.diag(np.maximum(np.ptp(labels, axis=0), 1.0)).astype(float)
    hover = np.full(len(airframe.rotors), airframe.hover_rpm)
    mixed = (labels - hover.astype(np.float32)) @ np.linalg.pinv(airframe.mixer.T).astype(np.float32)
    return hover, np.maximum(_root_mean_square(mixed), 1.0)[:, None] * airframe.mixer.T


def _root_mean_square(columns: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->j", columns, columns, dtype=float) / len(columns))
