"""Commands that fly a finished controller: evaluate and fly."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import CSV, check_output, check_outputs
from quadmimic.base.recipes import shipped_names
from quadmimic.cli.options import (
    FAILURE,
    RESULTS,
    SCENARIO_NAMES,
    add_drone,
    add_out,
    add_output,
    check_folder,
    command,
)
from quadmimic.control.catalogue import CLASSICAL
from quadmimic.control.neural.model import SHIPPED_MODELS
from quadmimic.evaluation.lineup import RIVALS
from quadmimic.evaluation.palette import FIGURE_SUFFIXES
from quadmimic.paths import NAMES

CONTROLLER = (
    f"a .h5, a gains file, package.module:Class, or {', '.join([*shipped_names(SHIPPED_MODELS, '.h5'), *CLASSICAL])}"
)


def add_commands(commands: Any) -> None:
    parser = command(commands, "evaluate", evaluate)
    parser.add_argument("models", nargs="+", metavar="MODEL", help=CONTROLLER)
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    parser.add_argument("--scenario", **several, metavar="NAME", help=f"{SCENARIO_NAMES} (default: all)")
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

    parser = command(commands, "fly", fly)
    parser.add_argument("model", help=CONTROLLER)
    parser.add_argument(
        "path", nargs="?", default="lemniscate", help=f"a CSV, or {', '.join(NAMES)} (default: %(default)s)"
    )
    parser.add_argument("--seconds", type=float, help="how long to fly (default: 10, or the whole file)")
    parser.add_argument("--seed", type=int, default=0, help="of a named signal")
    parser.add_argument("--drone", metavar="ID", help="whose waypoints to fly, where the file has several drones'")
    parser.add_argument("--gui", action="store_true", help="watch in PyBullet's window")
    parser.add_argument("--plot", metavar="FILE", help="draw the path, error, speed and tilt: .png, .svg, .pdf or .jpg")
    parser.add_argument("--log", metavar="FILE", help="write each step's state, target and command: .csv")
    parser.add_argument("--video", metavar="FILE", help="film the flight, with no display: .gif or .mp4")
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
    for each in results.findings if options.scenario else ():
        print(f"{each.scenario.title}\n{scoreboards.scenario_table(results, each)}\n")
    if options.scenario and (step := results.of("step")):
        print(f"Comparison\n{scoreboards.comparison(results, step)}\n")
    beside = "tables/, figures/ and flights/" if options.flights else "tables/ and figures/"
    print(f"{verdict.terminal_summary(results)}\nWrote {options.out / 'report.html'}, with results.csv, {beside}.")


def fly(options: Namespace) -> int:
    """Fly a controller along a signal, waypoints or a Crazyswarm trajectory. A crash exits with status 1."""
    from quadmimic.evaluation import flight_files, viewing

    if Path(options.path).suffix.lower() in (".toml", ".urdf"):
        raise QuadmimicError(f"{options.path} is not a path to fly. For an airframe, say --airframe {options.path}.")
    kinds = ((options.plot, FIGURE_SUFFIXES), (options.log, CSV), (options.video, (".gif", ".mp4")))
    inputs = [options.model, options.path, options.airframe]
    outputs = [check_output(path, inputs, suffixes) for path, suffixes in kinds if path is not None]
    check_outputs(outputs)
    flight = viewing.fly_along(
        options.model, options.path, options.seconds, options.seed, options.gui, options.drone, print,
        airframe=options.airframe, rate=options.rate, output=options.output,
    )  # fmt: skip
    if options.plot:
        flight_files.write_plot(flight, f"{Path(options.model).name} along {Path(options.path).name}", options.plot)
    if options.log:
        flight_files.write_log(flight, options.log)
    if options.video:
        from quadmimic.evaluation.video import write_video

        write_video(flight, Path(options.video))
    if outputs:
        print(f"Wrote {', '.join(map(str, outputs))}.")
    return FAILURE if viewing.failed(flight) else 0
