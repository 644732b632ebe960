"""Commands that read flight logs: import and identify."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from quadmimic.base.files import HDF5, TOML, check_output, write_output
from quadmimic.cli.options import DATASET, add_out_file, command


def add_commands(commands: Any) -> None:
    for name, run, default in (("import", import_, DATASET), ("identify", identify, Path("airframe.toml"))):
        parser = command(commands, name, run)
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="the flight logs")
        add_out_file(parser, default, "the file to write")
        parser.add_argument("--map", help="nanobench, aviary, quadmimic, cflib or a TOML file (default: by columns)")
        parser.add_argument("--airframe", default="cf2x", help="the drone that flew, or its nearest (default: cf2x)")
        if run is import_:
            parser.add_argument("--rate", type=int, default=48, help="control rate, in Hz (default: 48)")
            parser.add_argument("--seed", type=int, default=0, help="of the split")


def import_(options: Namespace) -> None:
    """Make a dataset from flight logs."""
    from quadmimic.dataset.logs.importing import import_logs

    check_output(options.out, _inputs(options), HDF5)
    made = import_logs(options.files, options.airframe, options.rate, options.map, options.seed, say=print)
    made.save(options.out)
    print(f"Wrote {options.out}: {made.summary()}.")


def identify(options: Namespace) -> None:
    """Fit an airframe file to flight logs."""
    from quadmimic.training.identification import identify_logs

    check_output(options.out, _inputs(options), TOML)
    found = identify_logs(options.files, options.airframe, options.map, say=print)
    print("", *found.findings, sep="\n")
    write_output(options.out, found.toml())
    print(f"Wrote {options.out}.")


def _inputs(options: Namespace) -> list[object]:
    return [*options.files, options.map, options.airframe]
