"""The model file: a Keras `.h5` whose `quadmimic` group makes it a whole controller."""

import io
import json
import math
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.hdf5 import read_array, read_header, reading_hdf5, write_array, writing_hdf5
from quadmimic.base.recipes import locate
from quadmimic.control.geometric.schedule import SCHEDULE_SHAPE
from quadmimic.control.neural import corrections, network
from quadmimic.control.neural.features import COMMANDS, Features
from quadmimic.maths.rows import ONE_ROW
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.state import LEVELS

FORMAT_VERSION = 2
MAX_WEIGHTS = 50_000_000  # the largest network of the paper's search has 15 million
MAX_WINDOW = 1024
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


NO_SCALES = Scales(*[np.empty(0)] * 4)


@dataclass(frozen=True)
class Design:
    """Everything about a controller except its network."""

    airframe: Airframe
    rate: int  # Hz
    features: Features
    scales: Scales = field(repr=False)
    family: str
    window: int  # steps
    streaming: bool  # False runs the network afresh on each window, as the paper does
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)  # recipe, seed, dataset hash and scores
    # With a schedule, the network corrects the geometric law that has these gains; features and scales are idle.
    schedule: np.ndarray | None = field(default=None, repr=False)
    any_airframe: bool = False  # `airframe` and `rate` are then only defaults
    outputs: tuple[str, ...] = ("rpm",)  # the levels of command that it was trained for

    @property
    def input_names(self) -> tuple[str, ...]:
        return self.features.names if self.schedule is None else corrections.INPUTS

    def attach(self, keras_file: bytes) -> bytes:
        """A model file, from the `.h5` that Keras wrote."""
        buffer = io.BytesIO()
        with writing_hdf5(
            buffer, "model", FORMAT_VERSION, keras_file,
            airframe=self.airframe.as_table(), control_rate=self.rate, features=self.features.as_table(),
            feature_names=self.input_names, motor_order=list(range(len(self.airframe.rotors))),
            family=self.family, window=self.window, streaming=self.streaming, provenance=self.provenance,
            any_airframe=self.any_airframe, outputs=self.outputs,
        ) as file:  # fmt: skip
            arrays = vars(self.scales) if self.schedule is None else {"schedule": self.schedule}
            for name, values in arrays.items():
                write_array(file["quadmimic"], name, np.asarray(values, float))
        return buffer.getvalue()


@dataclass(frozen=True)
class Model:
    design: Design
    layers: tuple[network.Layer, ...] = field(repr=False)
    content: bytes = field(repr=False)  # the file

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
        design = _read_design(file)
        layers = read_layers(file, len(design.input_names), len(COMMANDS))
    return Model(design, layers, where if isinstance(where, bytes) else where.read_bytes())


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
    airframe, features = Airframe.from_table(header["airframe"]), Features.from_table(header["features"])
    rate, window = int(header["control_rate"]), int(header["window"])
    if not (1 <= rate <= 1000 and 1 <= window <= MAX_WINDOW):
        raise QuadmimicError(f"its rate ({rate} Hz) or window ({window} steps) is past the limits.")
    design = Design(
        airframe, rate, features, NO_SCALES, str(header["family"]), window, bool(header["streaming"]),
        dict(header["provenance"]),
    )  # fmt: skip
    if "schedule" in group:
        schedule, outputs = read_array(group, "schedule", math.prod(SCHEDULE_SHAPE)), tuple(header["outputs"])
        if schedule.shape != SCHEDULE_SHAPE or not outputs or not set(outputs) <= set(LEVELS):
            raise ValueError("its schedule does not fit the geometric law")
        return replace(design, schedule=schedule, any_airframe=bool(header["any_airframe"]), outputs=outputs)

    scales = Scales(*(read_array(group, each.name, 1024) for each in fields(Scales)))
    inputs, rotors = (len(features.names),), (len(airframe.rotors),)
    if [each.shape for each in vars(scales).values()] != [inputs, inputs, rotors, (4, *rotors)]:
        raise ValueError("its scales do not fit its features and rotors")
    if not (scales.input_scale > 1e-12).all():
        raise ValueError("a feature's scale is not positive")
    return replace(design, scales=scales)
