"""The model file: a Keras `.h5` whose `quadmimic` group makes it a whole controller."""

import io
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import h5py
import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.hdf5 import read_array, read_header, reading_hdf5, write_array, writing_hdf5
from quadmimic.base.recipes import locate
from quadmimic.control.geometric.correction import INPUT_NAMES
from quadmimic.control.geometric.gains import COLUMNS, GAIN_NAMES, schedule_from
from quadmimic.control.neural import network, version_2
from quadmimic.control.neural.features import COMMANDS, Features
from quadmimic.maths.rows import ONE_ROW
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.state import LEVELS

FORMAT_VERSION = 3
FAILED = (
    "This model failed validation: it crashed or lost its target in a small step. "
    "Train it for longer, or `finetune` it."
)
MAX_WEIGHTS = 50_000_000  # the largest network of the paper's search has 15 million
MAX_WINDOW = 1024  # steps
MAX_RATE = 1000  # Hz
SHIPPED_MODELS = Path(__file__).parent / "models"


@dataclass(frozen=True)
class Scales:
    """inputs = (features − input_offset) / input_scale;  rpm = output_offset + outputs @ output_mixing."""

    input_offset: np.ndarray  # [features]
    input_scale: np.ndarray  # [features]
    output_offset: np.ndarray  # [rotors]
    output_mixing: np.ndarray  # [4, rotors]

    def outputs_for(self, rpm: np.ndarray) -> np.ndarray:
        return (rpm - self.output_offset) @ np.linalg.pinv(self.output_mixing)


@dataclass(frozen=True)
class DirectDesign:
    """Everything but the network, for one that gives an airframe's rotor speeds by itself, as an imitation does."""

    airframe: Airframe
    rate: int  # Hz
    features: Features
    scales: Scales = field(repr=False)
    family: str
    window: int  # steps
    streaming: bool  # False runs the network afresh on each window, as the paper does
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)  # recipe, seed, dataset hash and scores

    any_airframe: ClassVar[bool] = False
    outputs: ClassVar[tuple[str, ...]] = ("rpm",)

    @property
    def input_names(self) -> tuple[str, ...]:
        return self.features.names

    def attach(self, keras_file: bytes) -> bytes:
        """A model file, from the `.h5` that Keras wrote."""
        return _model_file(self, keras_file, vars(self.scales), features=self.features.as_table())


@dataclass(frozen=True)
class CorrectingDesign:
    """Everything but the network, for one that corrects the geometric law."""

    airframe: Airframe
    rate: int  # Hz, at which it was trained
    schedule: np.ndarray = field(repr=False)  # of the law's gains, in today's order
    family: str
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)
    any_airframe: bool = False  # `airframe` and `rate` are then only defaults
    outputs: tuple[str, ...] = ("rpm",)  # the levels of command that it was trained for
    input_names: tuple[str, ...] = field(default=INPUT_NAMES, repr=False)  # in the order that its network takes them

    window: ClassVar[int] = 1
    streaming: ClassVar[bool] = True

    def attach(self, keras_file: bytes) -> bytes:
        """A model file, from the `.h5` that Keras wrote."""
        arrays = {"schedule": self.schedule}
        return _model_file(self, keras_file, arrays, gain_names=GAIN_NAMES, schedule_columns=COLUMNS)


Design = DirectDesign | CorrectingDesign


def _model_file(design: Design, keras_file: bytes, arrays: dict[str, np.ndarray], **records: Any) -> bytes:
    buffer = io.BytesIO()
    with writing_hdf5(
        buffer, "model", FORMAT_VERSION, keras_file,
        airframe=design.airframe.as_table(), control_rate=design.rate, feature_names=design.input_names,
        motor_order=list(range(len(design.airframe.rotors))), family=design.family, window=design.window,
        streaming=design.streaming, provenance=design.provenance, any_airframe=design.any_airframe,
        outputs=design.outputs, **records,
    ) as file:  # fmt: skip
        for name, values in arrays.items():
            write_array(file["quadmimic"], name, np.asarray(values, float))
    return buffer.getvalue()


@dataclass(frozen=True)
class Model:
    design: Design
    layers: tuple[network.Layer, ...] = field(repr=False)
    content: bytes = field(repr=False)  # the file
    format_version: int = FORMAT_VERSION

    @property
    def failed(self) -> bool:
        """Whether it crashed or lost its target in the validation flights that ended its training."""
        made = self.design.provenance
        return "finetuning" not in made and not math.isfinite(made.get("validation", {}).get("flight_score", 0.0))

    @cached_property
    def multiply_adds(self) -> int:
        """In one control step."""
        return network.multiply_adds(self.layers) * (1 if self.design.streaming else self.design.window)


def load_model(source: str | Path | bytes) -> Model:
    """Read a shipped model, a file or its bytes. Only numbers and JSON are read; nothing is executed."""
    where = source if isinstance(source, bytes) else locate(source, "model", SHIPPED_MODELS, ".h5")
    with reading_hdf5(where, "model", FORMAT_VERSION) as file:
        design, version = _read_design(file), int(read_header(file)["format_version"])
        layers = read_layers(file, len(design.input_names), len(COMMANDS))
    return Model(design, layers, where if isinstance(where, bytes) else where.read_bytes(), version)


def read_layers(file: h5py.File, inputs: int, outputs: int) -> tuple[network.Layer, ...]:
    """The network in a Keras `.h5`, tried once so that misfitting weights fail here and not in flight."""
    described, allowance = [], MAX_WEIGHTS
    for layer in json.loads(file.attrs["model_config"])["config"]["layers"]:
        group = file["model_weights"].get(layer["config"]["name"])
        weights = []
        for name in [] if group is None else group.attrs["weight_names"]:
            weights.append(read_array(group, name, allowance).astype(np.float32))
            allowance -= weights[-1].size
        described.append((layer["class_name"], layer["config"], weights))
    layers = network.from_keras(described, inputs, np.concatenate)
    result, _ = network.run(ONE_ROW, layers, np.zeros(inputs, np.float32), network.rest_state(layers))
    if result.shape != (outputs,):
        raise ValueError(f"its network has {len(result)} outputs, not {outputs}")
    return layers


def _read_design(file: h5py.File) -> Design:
    header, group = read_header(file), file["quadmimic"]
    rate, window = int(header["control_rate"]), int(header["window"])
    if not (1 <= rate <= MAX_RATE and 1 <= window <= MAX_WINDOW):
        raise QuadmimicError(f"its rate ({rate} Hz) or window ({window} steps) is past the limits.")
    shared = {
        "airframe": Airframe.from_table(header["airframe"]), "rate": rate, "family": str(header["family"]),
        "provenance": dict(header["provenance"]),
    }  # fmt: skip
    return (_read_correcting if "schedule" in group else _read_direct)(header, group, shared)


def _read_correcting(header: dict[str, Any], group: h5py.Group, shared: dict[str, Any]) -> CorrectingDesign:
    if header["format_version"] == 2:
        header = header | version_2.NAMES
    gains = _known_names("gain", header["gain_names"], GAIN_NAMES)
    columns = _known_names("column of the schedule", header["schedule_columns"], COLUMNS)
    inputs = _known_names("network input", header["feature_names"], INPUT_NAMES)
    shape, outputs = (len(LEVELS), len(gains), len(columns)), tuple(header["outputs"])
    stored = read_array(group, "schedule", math.prod(shape))
    if stored.shape != shape or not outputs or not set(outputs) <= set(LEVELS):
        raise ValueError("its schedule does not fit its gains and levels of command")
    schedule, any_airframe = schedule_from(stored, gains, columns), bool(header["any_airframe"])
    return CorrectingDesign(**shared, schedule=schedule, any_airframe=any_airframe, outputs=outputs, input_names=inputs)


def _known_names(kind: str, stored: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    if strangers := [name for name in stored if name not in known]:
        raise QuadmimicError(f"it has a {kind}, {strangers[0]!r}, that this release lacks. Upgrade quadmimic.")
    if len(set(stored)) < len(stored):
        raise ValueError(f"it names a {kind} twice")
    return tuple(stored)


def _read_direct(header: dict[str, Any], group: h5py.Group, shared: dict[str, Any]) -> DirectDesign:
    features = Features.from_table(header["features"])
    if tuple(header["feature_names"]) != features.names:
        raise ValueError("the names of its inputs do not fit its features")
    scales = Scales(*(read_array(group, each.name, 1024) for each in fields(Scales)))
    inputs, rotors = (len(features.names),), (len(shared["airframe"].rotors),)
    if [each.shape for each in vars(scales).values()] != [inputs, inputs, rotors, (4, *rotors)]:
        raise ValueError("its scales do not fit its features and rotors")
    if not (scales.input_scale > 1e-12).all():
        raise ValueError("a feature's scale is not positive")
    window, streaming = int(header["window"]), bool(header["streaming"])
    return DirectDesign(**shared, features=features, scales=scales, window=window, streaming=streaming)
