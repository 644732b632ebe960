"""What a model, a dataset or an airframe holds, in words and tables."""

from collections import Counter
from pathlib import Path

import numpy as np

from quadmimic.base import figures
from quadmimic.base.errors import QuadmimicError
from quadmimic.base.hdf5 import kind_of
from quadmimic.control.neural.model import CorrectingDesign, Model, load_model
from quadmimic.control.neural.network import Convolution, Lstm
from quadmimic.dataset.store import SPLITS, Dataset, load_dataset
from quadmimic.evaluation.origins import Origin
from quadmimic.evaluation.tables import Cell, Table, cell
from quadmimic.paths.signals import FAMILIES
from quadmimic.physics.airframe import Airframe, is_airframe, load_airframe
from quadmimic.physics.layouts import LAYOUTS
from quadmimic.simulation.flight import AXES


def _table(header: list[str], rows: list[list], labels: int = 1) -> Table:
    return Table(
        header, [[cell({"": x}, "") if isinstance(x, float) else Cell(str(x)) for x in row] for row in rows], labels
    )


def _layer_name(layer: object) -> str:
    if isinstance(layer, Lstm):
        return f"LSTM {layer.state_sizes[0]}"
    if isinstance(layer, Convolution):
        kind = "dense" if layer.width == 1 else f"convolution (width {layer.width})"
        return f"{kind} {layer.kernel.shape[1]} {layer.activation}"
    return "max pool"


def describe(source: str | Path, plot: str | None = None) -> tuple[dict[str, Table], bytes | None]:
    """The tables for a dataset, a model or an airframe, and a dataset's coverage plot if `plot` names a format."""
    if kind_of(Path(source)) == "dataset":
        dataset = load_dataset(source)
        return describe_dataset(dataset), coverage_plot(dataset, plot) if plot else None
    tables = describe_airframe(load_airframe(source)) if is_airframe(source) else describe_model(load_model(source))
    if plot:
        raise QuadmimicError(f"Only a dataset has a coverage plot, and {source} is not one.")
    return tables, None


def describe_airframe(airframe: Airframe) -> dict[str, Table]:
    def figure(label: str, text: str, key: str) -> list[str]:
        return [label, text, "assumed" if key in airframe.assumed else "known"]

    roll, pitch, yaw = airframe.authority
    falling = f", and {1000 * airframe.falling_lag:.0f} ms falling" if airframe.falling_lag else ""
    rows = [
        figure("mass", f"{airframe.mass:.4g} kg", "mass"),
        figure("longest arm", f"{airframe.arm_length:.3g} m", "arm_length"),
        figure("hover throttle", f"{airframe.hover_throttle:.3f}", "hover_throttle"),
        figure("thrust over weight", f"{airframe.thrust_to_weight:.2f}", "hover_throttle"),
        figure("hover speed", f"{airframe.hover_rpm:,.0f} rpm", "hover_rpm"),
        figure("authority in roll and pitch", f"{roll:.3g} and {pitch:.3g} rad/s²", "tilt_authority"),
        figure("authority in yaw", f"{yaw:.3g} rad/s²", "yaw_authority"),
        figure("motor lag", f"{1000 * airframe.motor_lag:.0f} ms{falling}", "motor_lag"),
        ["commanded by", "rpm" if airframe.has_rotor_speeds else "throttle, from 0 to 1", ""],
    ]
    doubts = {name: np.exp(deviation) for name, deviation in airframe.prior._asdict().items() if deviation}
    rows += [[f"doubt in {name}", f"a factor of {factor:.2f}", ""] for name, factor in doubts.items()]
    motors = [
        [number, *words, f"{x:.4g}, {y:.4g}", spin]
        for number, (words, (x, y), spin) in enumerate(
            zip(airframe.layout.in_words(), airframe.rotors, airframe.spins, strict=True), 1
        )
    ]
    header = ["motor", "place", "seen from above", "x, y (m)", "spin"]
    return {
        f"Airframe {airframe.name}": _table(["property", "value", "source"], rows, labels=3),
        f"Motors: {_motor_order(airframe)}": _table(header, motors, labels=3),
    }


def _motor_order(airframe: Airframe) -> str:
    for name, layout in LAYOUTS.items():
        if order := layout.order_in(airframe.layout):
            if order == sorted(order):
                return f"in the order of PX4's and ArduPilot's {name}"
            return f"not in the autopilots' order; for their {name}, give Conventions(motor_order={tuple(order)})"
        if layout._replace(spins=tuple(-spin for spin in layout.spins)).order_in(airframe.layout):
            return f"placed as the autopilots' {name}, but each spins the other way, which no motor_order mends"
    return "placed or spun unlike any named layout, so no motor_order makes it one"


def describe_model(model: Model) -> dict[str, Table]:
    design, made = model.design, model.design.provenance
    airframe = f"{design.airframe.name}, {design.airframe.mass:g} kg, {len(design.airframe.rotors)} rotors"
    corrects = isinstance(design, CorrectingDesign)
    arrays = (getattr(layer, name, None) for layer in model.layers for name in ("kernel", "bias"))
    rows: list[list] = [
        ["family", design.family],
        ["airframe", f"any; by default {airframe}" if design.any_airframe else airframe],
        ["control rate", f"{'any; by default ' * corrects}{design.rate} Hz"],
        ["output", " or ".join(design.outputs) + ", as a correction to the geometric controller" * corrects],
        ["layers", ", ".join(map(_layer_name, model.layers))],
        ["parameters", f"{sum(each.size for each in arrays if each is not None):,}"],
        ["multiply-adds a step", f"{model.multiply_adds:,}"],
        ["runs", "one step at a time" if design.streaming else f"afresh on each window of {design.window} steps"],
        ["features", "the geometric controller's" if corrects else " ".join(design.input_names)],
        ["teacher", Origin.of(design).teacher or "–"],
        ["seed", made.get("seed")],
        ["dataset hash", made.get("dataset_hash", "–")],
        ["fine-tuned", "yes" if "finetuning" in made else "no"],
    ]
    for name, value in made.get("validation", {}).items():
        split = "test" if name.startswith("test_") else "validation"
        rows.append([f"imitation's {split} {name.removeprefix('test_')}", float(value)])
    return {"Model": _table(["property", "value"], rows, labels=2)}


def describe_dataset(dataset: Dataset) -> dict[str, Table]:
    """The paper's Tables 8 to 11."""
    seconds = np.array([len(flight) for flight in dataset.flights]) / dataset.rate
    overview: list[list] = [
        ["airframe", dataset.airframe.name],
        ["control rate", f"{dataset.rate} Hz"],
        ["flights", len(seconds)],
        ["train / validation / test", " / ".join(str(len(dataset.part(split))) for split in SPLITS)],
        ["dropped and replaced", dataset.provenance.get("dropped", 0)],
        ["columns", ", ".join(f"{len(names)} {kind}" for kind, names in dataset.columns().items())],
        ["mean duration", f"{seconds.mean():.2f} s"],
        ["rows", f"{sum(map(len, dataset.flights)):,}"],
        ["seed", dataset.provenance.get("seed")],
        ["hash", dataset.hash],
    ]
    durations = sorted(Counter(seconds.round().astype(int).tolist()).items(), reverse=True)
    targets = np.concatenate([flight.targets[:, :4] for flight in dataset.flights], dtype=float).T
    tables = {
        "Dataset": _table(["property", "value"], overview, labels=2),
        "Flights by duration": _table(["duration (s)", "flights"], [list(pair) for pair in durations]),
    }
    if "recipe" in dataset.provenance:  # flown, not imported
        counts = Counter(pair for flight in dataset.flights for pair in enumerate(flight.source.split()))
        rows: list[list] = [[family, *(counts[axis, family] for axis in range(4))] for family in FAMILIES]
        tables["Flights by signal"] = _table(["signal", *AXES, "total"], [[*row, sum(row[1:])] for row in rows])
    statistics = [
        [axis, each.mean(), each.std(), each.min(), each.max()] for axis, each in zip(AXES, targets, strict=True)
    ]
    return tables | {"Targets": _table(["axis", "mean", "std", "min", "max"], statistics)}


def coverage_plot(dataset: Dataset, format: str = "png") -> bytes:
    """How often each pair of values was flown, as in the paper's Figure 9."""
    from matplotlib.colors import LogNorm

    states = np.concatenate([flight.states[:, :12] for flight in dataset.flights])
    column = dict(zip(dataset.columns()["states"], states.T, strict=False))
    units = dict.fromkeys("xyz", "m") | dict.fromkeys(("roll", "pitch", "yaw"), "rad") | {"r": "rad/s"}
    pairs = (("x", "y"), ("x", "z"), ("roll", "pitch"), ("x", "vx"), ("z", "vz"), ("yaw", "r"))
    with figures.figure(11, 6) as figure:
        for axes, (across, up) in zip(figure.subplots(2, 3).flat, pairs, strict=True):
            image = axes.hist2d(column[across], column[up], bins=80, norm=LogNorm(1, len(states)), rasterized=True)[3]
            axes.set(xlabel=f"{across} ({units[across]})", ylabel=f"{up} ({units.get(up, 'm/s')})")
        figure.colorbar(image, ax=figure.axes, label="rows", format="{x:,.0f}").minorticks_off()
        return figures.saved(figure, format)
