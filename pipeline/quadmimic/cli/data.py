"""Commands that make and describe data: dataset, import, identify and info."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from quadmimic.base.files import check_writable, write_atomically
from quadmimic.cli.options import DATASET, add_drone, add_out, add_recipe, command, recipe_from


def add_commands(commands: Any) -> None:
    parser = command(commands, "dataset", dataset)
    add_recipe(parser)
    add_out(parser, DATASET, "the file to write")
    add_drone(parser)
    parser.add_argument("--simulator", help="twin, pybullet or aviary")
    parser.add_argument("--teacher", help="smooth, dslpid or package.module:Class")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")

    for name, run, default in (("import", import_, DATASET), ("identify", identify, Path("airframe.toml"))):
        parser = command(commands, name, run)
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
        add_out(parser, default, "the file to write")
        parser.add_argument("--map", help="nanobench, aviary, quadmimic, cflib or a TOML file (default: by columns)")
        parser.add_argument("--airframe", default="cf2x", help="the drone that flew, or its nearest (default: cf2x)")
        if run is import_:
            parser.add_argument("--rate", type=int, default=48, help="control rate, in Hz (default: 48)")
            parser.add_argument("--seed", type=int, default=0, help="of the split")

    parser = command(commands, "info", info)
    parser.add_argument("file", help="a dataset, a model, or a shipped model's name")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="write a dataset's coverage plot here")


def dataset(options: Namespace) -> None:
    """Fly the teacher and write a dataset."""
    from quadmimic.dataset.collect import collect

    keys = ("seed", "airframe", "rate", "simulator", "teacher")
    recipe = recipe_from(options, dataset={key: getattr(options, key) for key in keys})
    check_writable(options.out)
    made = collect(recipe.dataset, recipe.features.limits, scheduler=options.scheduler)
    made.save(options.out)
    print(f"Wrote {options.out}: {made.summary()}; {made.provenance['dropped']} dropped and replaced.")


def import_(options: Namespace) -> None:
    """Make a dataset from flight logs."""
    from quadmimic.dataset.logs.importing import import_logs

    check_writable(options.out)
    made = import_logs(options.files, options.airframe, options.rate, options.map, options.seed, say=print)
    made.save(options.out)
    print(f"Wrote {options.out}: {made.summary()}.")


def identify(options: Namespace) -> None:
    """Fit an airframe file to flight logs."""
    from quadmimic.training.identification import identify_logs

    check_writable(options.out)
    found = identify_logs(options.files, options.airframe, options.map, say=print)
    print("", *found.findings, sep="\n")
    write_atomically(options.out, found.toml(), keep_previous=True)
    print(f"Wrote {options.out}.")


def info(options: Namespace) -> None:
    """Describe a model or a dataset."""
    from quadmimic.evaluation import description

    tables, plot = description.describe(options.file, plot=options.plot is not None)
    for title, table in tables.items():
        print(f"{title}\n{table}\n")
    if plot:
        print(f"Wrote {write_atomically(options.plot, plot)}.")
