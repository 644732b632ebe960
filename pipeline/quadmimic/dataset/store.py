"""The dataset: raw flights, one after another, in one HDF5 file. docs/formats.md describes it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import digest, write_output
from quadmimic.base.hdf5 import read_array, read_header, reading_hdf5, write_array, writing_hdf5
from quadmimic.control.neural.features import PAPER_STATES, TARGETS
from quadmimic.maths import ARRAYS
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.rotations import euler_angles, frame, from_euler
from quadmimic.physics.state import State

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2
LEAST_TARGETS = 7  # position, yaw and velocity
MAX_ROWS = 30_000_000  # 50 default datasets
SPLITS = ("train", "validation", "test")
SPLIT_SHARES = (142, 16, 10)  # the paper's Table 5
ARRAYS_STORED = ("states", "targets", "labels", "applied")


@dataclass(frozen=True)
class Flight:
    """One flight's rows, in single precision."""

    states: np.ndarray  # [steps, 18], as measured, in the order of `PAPER_STATES`
    targets: np.ndarray  # [steps, 16] of `REFERENCE_COLUMNS`; the first 7 alone from version 1, and from logs
    labels: np.ndarray  # [steps, rotors], rpm: the teacher's command for that row
    applied: np.ndarray  # [steps, rotors], rpm: what the motors were sent
    source: str  # the signal families of x, y, z and yaw, or the log's name

    def __len__(self) -> int:
        return len(self.states)


@dataclass(frozen=True)
class Dataset:
    airframe: Airframe
    rate: int  # Hz
    flights: Sequence[Flight] = field(repr=False)
    splits: Sequence[str] = field(repr=False)  # one a flight
    provenance: dict[str, Any] = field(default_factory=dict)  # recipe, seed and flights dropped

    def part(self, split: str) -> list[Flight]:
        return [flight for flight, its in zip(self.flights, self.splits, strict=True) if its == split]

    @cached_property
    def hash(self) -> str:
        arrays = (getattr(flight, name) for flight in self.flights for name in ARRAYS_STORED)
        return digest(self.airframe.as_table(), self.rate, list(self.splits), *arrays)

    def summary(self) -> str:
        splits = ", ".join(f"{len(self.part(split))} {split}" for split in SPLITS)
        count = f"{len(self.flights)} flight{'s' * (len(self.flights) > 1)}"
        return f"{count} ({splits}), {sum(map(len, self.flights)):,} rows at {self.rate} Hz"

    def columns(self) -> dict[str, list[str]]:
        rotors = range(len(self.airframe.rotors))
        return {
            "states": list(PAPER_STATES),
            "targets": list(TARGETS[: self.flights[0].targets.shape[1]]),
            "labels": [f"rpm_{rotor}" for rotor in rotors],
            "applied": [f"applied_rpm_{rotor}" for rotor in rotors],
        }

    def save(self, path: str | Path) -> None:
        buffer, lengths = io.BytesIO(), [len(flight) for flight in self.flights]
        with writing_hdf5(
            buffer, "dataset", FORMAT_VERSION,
            airframe=self.airframe.as_table(), control_rate=self.rate, provenance=self.provenance,
            splits=list(self.splits), sources=[flight.source for flight in self.flights],
        ) as file:  # fmt: skip
            write_array(file, "lengths", np.array(lengths, np.int64))
            for name, columns in self.columns().items():
                values = np.concatenate([getattr(flight, name) for flight in self.flights], dtype=np.float32)
                write_array(file, name, values, columns=columns)
        write_output(path, buffer.getvalue())

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        lengths = [len(flight) for flight in self.flights]
        table: dict[str, Any] = {
            "flight": np.repeat(np.arange(len(lengths)), lengths),
            "split": pd.Categorical.from_codes(np.repeat([SPLITS.index(s) for s in self.splits], lengths), SPLITS),
            "time": np.concatenate([np.arange(steps) for steps in lengths]) / self.rate,
        }
        for name, columns in self.columns().items():
            values = np.concatenate([getattr(flight, name) for flight in self.flights])
            table.update(zip(columns, values.T, strict=True))
        return pd.DataFrame(table)


def load_dataset(path: str | Path) -> Dataset:
    if not Path(path).exists():
        raise QuadmimicError(f"The dataset {path} does not exist. Make it with `quadmimic dataset`.")
    with reading_hdf5(Path(path), "dataset", FORMAT_VERSION) as file:
        header = read_header(file)
        airframe, rate = Airframe.from_table(header["airframe"]), int(header["control_rate"])
        lengths = read_array(file, "lengths", MAX_ROWS)
        targets = min(max(file["targets"].shape[1], LEAST_TARGETS), len(TARGETS))
        widths = (len(PAPER_STATES), targets, len(airframe.rotors), len(airframe.rotors))
        arrays = []
        for name, width in zip(ARRAYS_STORED, widths, strict=True):
            values = read_array(file, name, MAX_ROWS * width)
            if values.shape != (lengths.sum(), width) or lengths.min() < 1:
                raise ValueError(f"{name} does not fit the flights' lengths")
            arrays.append(np.split(values, np.cumsum(lengths)[:-1]))
        flights = [Flight(*parts) for parts in zip(*arrays, map(str, header["sources"]), strict=True)]
        if len(header["splits"]) != len(flights) or not set(header["splits"]) <= set(SPLITS) or rate < 1:
            raise ValueError("its splits or rate make no sense")
        return Dataset(airframe, rate, flights, header["splits"], dict(header["provenance"]))


def read_frame(path: str | Path) -> pd.DataFrame:
    """A dataset file as one pandas frame, with a row for each control step."""
    return load_dataset(path).frame()


def split_flights(count: int, rng: np.random.Generator) -> list[str]:
    """A split for each flight, in the paper's proportions. From three flights up, none is empty."""
    validation, test = (max(1, round(count * share / sum(SPLIT_SHARES))) for share in SPLIT_SHARES[1:])
    held_out = (["validation"] * validation + ["test"] * test)[: count - 1]
    return rng.permutation(["train"] * (count - len(held_out)) + held_out).tolist()


def to_paper_states(state: State, rate: int) -> np.ndarray:
    """[steps, 18] from `[steps]` components. Accelerations are backward differences, and start at zero."""
    motion = np.array([*state.body_rates, *state.velocity])
    accelerations = np.diff(motion, axis=1, prepend=motion[:, :1]) * rate
    angles = euler_angles(ARRAYS, frame(state.quaternion))
    return np.array([*angles, *state.body_rates, *state.position, *state.velocity, *accelerations], np.float32).T


def from_paper_states(columns: np.ndarray) -> State:
    """From an array with the 18 states on its first axis."""
    roll, pitch, yaw, p, q, r, x, y, z, vx, vy, vz = columns[:12].astype(float)
    return State((x, y, z), from_euler(ARRAYS, roll, pitch, yaw), (vx, vy, vz), (p, q, r))
