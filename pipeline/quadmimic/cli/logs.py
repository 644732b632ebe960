"""Commands that read flight logs: import and identify."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from quadmimic.base.files import HDF5, TOML, check_output, check_outputs, write_outputs
from quadmimic.cli.options import DATASET, add_out_file, command


def add_commands(commands: Any) -> None:
    parser = _log_command(command(commands, "import", import_), DATASET, "the dataset to write")
    parser.add_argument("--airframe", default="cf2x", help="the drone that flew, or its nearest (default: cf2x)")
    parser.add_argument("--rate", type=int, default=48, help="control rate, in Hz (default: 48)")
    parser.add_argument("--seed", type=int, default=0, help="of the split")

    parser = _log_command(command(commands, "identify", identify), Path("airframe.toml"), "the airframe to write")
    parser.add_argument("--airframe", help="a layout, or the nearest drone, for what the logs do not show")
    parser.add_argument("--mass", type=float, help="the drone's, in kg, which no log shows")
    parser.add_argument(
        "--plot", metavar="PICTURE", help="of measured against predicted (default: --out's name, as PNG)"
    )


def _log_command(parser: ArgumentParser, out: Path, meaning: str) -> ArgumentParser:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE",
        help="a log, or a folder of them: CSV, PX4, ArduPilot, the Crazyflie's or gym-pybullet-drones'",
    )  # fmt: skip
    add_out_file(parser, out, meaning)
    parser.add_argument("--map", help="nanobench, aviary, quadmimic, cflib or a TOML file (default: by columns)")
    return parser


def import_(options: Namespace) -> None:
    """Make a dataset from flight logs."""
    from quadmimic.dataset.importing import import_logs

    check_output(options.out, _inputs(options), HDF5)
    made = import_logs(options.files, options.airframe, options.rate, options.map, options.seed, say=print)
    made.save(options.out)
    print(f"Wrote {options.out}: {made.summary()}.")


def identify(options: Namespace) -> None:
    """Fit an airframe file to flight logs."""
    from quadmimic.evaluation.palette import FIGURE_SUFFIXES
    from quadmimic.identification.from_logs import identify_logs

    inputs = _inputs(options)
    out = check_output(options.out, inputs, TOML)
    plot = check_output(options.plot or out.with_suffix(".png"), inputs, FIGURE_SUFFIXES)
    check_outputs([out, plot])
    found = identify_logs(options.files, options.airframe, options.map, say=print, mass=options.mass)
    print("", *found.findings, sep="\n")
    write_outputs({out: found.toml(), plot: found.picture(plot.suffix[1:].lower() or "png")})
    print(f"Wrote {out}, and measured against predicted in {plot}.")


def _inputs(options: Namespace) -> list[object]:
    from quadmimic.logs.formats import files_in

    return [*files_in(options.files), options.map, options.airframe]
