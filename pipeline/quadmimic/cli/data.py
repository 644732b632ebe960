"""Commands that make and describe data: dataset and info."""

from argparse import Namespace
from typing import Any

from quadmimic.base.files import check_output, write_output
from quadmimic.cli.options import DATASET, add_drone, add_out_file, add_recipe, command
from quadmimic.evaluation.palette import FIGURE_SUFFIXES, figure_format


def add_commands(commands: Any) -> None:
    parser = command(commands, "dataset", dataset)
    add_recipe(parser)
    add_out_file(parser, DATASET, "the file to write")
    add_drone(parser, "the recipe's")
    parser.add_argument("--simulator", help="twin (the default), pybullet or aviary")
    parser.add_argument("--teacher", help="smooth (the default), dslpid, geometric, a model or package.module:Class")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")

    parser = command(commands, "info", info)
    parser.add_argument("file", help="a dataset, a model or an airframe, as a file or a shipped name")
    parser.add_argument("--plot", metavar="FILE", help="draw a dataset's coverage: .png, .svg, .pdf or .jpg")


def dataset(options: Namespace) -> None:
    """Fly the teacher and write a dataset."""
    from quadmimic.training.collecting import collect

    keys = ("seed", "airframe", "rate", "simulator", "teacher", "scheduler")
    made = collect(options.recipe, options.out, **{key: getattr(options, key) for key in keys})
    print(f"Wrote {options.out}: {made.summary()}; {made.provenance['dropped']} dropped and replaced.")


def info(options: Namespace) -> None:
    """Describe a model, a dataset or an airframe."""
    from quadmimic.evaluation import description

    if options.plot is not None:
        check_output(options.plot, [options.file], FIGURE_SUFFIXES)
    tables, plot = description.describe(options.file, options.plot and figure_format(options.plot))
    for title, table in tables.items():
        print(f"{title}\n{table}\n")
    if plot:
        print(f"Wrote {write_output(options.plot, plot)}.")
