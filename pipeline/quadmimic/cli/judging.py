"""The `evaluate` command."""

from argparse import Namespace
from typing import Any

from quadmimic.base.recipes import shipped_names
from quadmimic.cli.options import RESULTS, SCENARIO_NAMES, add_drone, add_out, add_output, check_folder, command
from quadmimic.control.catalogue import CLASSICAL
from quadmimic.control.neural.model import SHIPPED_MODELS
from quadmimic.evaluation.lineup import RIVALS

CONTROLLER = (
    f"a .h5, a gains file, package.module:Class, or {', '.join([*shipped_names(SHIPPED_MODELS, '.h5'), *CLASSICAL])}"
)


def add_commands(commands: Any) -> None:
    parser = command(commands, "evaluate", evaluate)
    parser.add_argument("models", nargs="+", metavar="MODEL", help=CONTROLLER)
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    parser.add_argument(
        "--scenario",
        **several,
        metavar="NAME",
        help=f"{SCENARIO_NAMES}; or default (up to fleet), or conditions (the rest)",
    )
    parser.add_argument(
        "--baselines", **several, metavar="NAME",
        help=f"the rivals, as for MODEL, or none (default: dslpid_48, dslpid_240, {', '.join(RIVALS)})",
    )  # fmt: skip
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="how many to average over (default: 1)")
    add_out(parser, RESULTS, "the folder for report.html, results.csv, and the Markdown and LaTeX tables")
    parser.add_argument("--figures", **several, type=str.lower, metavar="FORMAT", help="svg, pdf or png (default: svg)")
    parser.add_argument("--flights", action="store_true", help="also write every flight, as NumPy's .npz")
    add_drone(parser)
    add_output(parser)


def evaluate(options: Namespace) -> None:
    """Score controllers in PyBullet beside the classical ones, and write a report."""
    from quadmimic.evaluation import scoreboards, verdict
    from quadmimic.evaluation.suite import run_suite

    check_folder(options.out)
    results = run_suite(
        options.models, options.scenario, out=options.out, airframe=options.airframe, rate=options.rate,
        output=options.output, seeds=options.seeds,
        baselines=options.baselines,
        figures=options.figures or ["svg"], flights=options.flights,
    )  # fmt: skip
    for each in results.scenarios if options.scenario else ():
        print(f"{each.scenario.title}\n{scoreboards.scenario_table(results, each)}\n")
    if options.scenario and (step := results.of("step")):
        print(f"Comparison\n{scoreboards.comparison(results, step)}\n")
    beside = "tables/, figures/ and flights/" if options.flights else "tables/ and figures/"
    print(f"{verdict.terminal_summary(results)}\nWrote {options.out / 'report.html'}, with results.csv, {beside}.")
