"""Commands that use a finished model: evaluate, fly and export."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from quadmimic.base.files import check_writable
from quadmimic.cli.options import RESULTS, add_drone, add_out, command

CONTROLLER = "a .h5; imitation, agile or robust; dslpid, dslpid_retuned or a gains file"


def add_commands(commands: Any) -> None:
    parser = command(commands, "evaluate", evaluate)
    parser.add_argument("models", nargs="+", metavar="MODEL", help=CONTROLLER)
    parser.add_argument("--scenario", nargs="+", action="extend", help="such as step or lemniscate (default: all)")
    add_out(parser, RESULTS, "the folder for report.html and results.csv")
    add_drone(parser)

    parser = command(commands, "fly", fly)
    parser.add_argument("model", help=CONTROLLER)
    parser.add_argument("path", nargs="?", default="lemniscate", help="a signal's name, or a CSV (default: lemniscate)")
    parser.add_argument("--seconds", type=float, help="(default: 10, or the file's length and 2 more)")
    parser.add_argument("--seed", type=int, default=0, help="of a named signal")
    parser.add_argument("--gui", action="store_true", help="watch in PyBullet's window")
    parser.add_argument("--plot", type=Path, metavar="PNG")
    parser.add_argument("--log", type=Path, metavar="CSV")
    parser.add_argument("--video", type=Path, metavar="GIF_OR_MP4")
    add_drone(parser)

    parser = command(commands, "export", export)
    parser.add_argument("model", help="a .h5; imitation, agile or robust")
    parser.add_argument("--format", required=True, type=str.lower, choices=("c", "onnx", "litert"))
    add_out(parser, Path("export"), "the folder to write")
    parser.add_argument("--hover-pwm", type=float, help="your Crazyflie's, to write the firmware glue")
    parser.add_argument("--airframe", help="an identified airframe, whose thrust map does the same")


def evaluate(options: Namespace) -> None:
    """Score models in PyBullet beside the PIDs, and write a report."""
    from quadmimic.evaluation import tables
    from quadmimic.evaluation.suite import run_suite

    results = run_suite(options.models, options.scenario, out=options.out, airframe=options.airframe, rate=options.rate)
    for scenario in results.scenarios:
        if scenario.name == "step" or options.scenario:
            print(f"{scenario.title}\n{tables.scenario_table(results, scenario)}\n")
    if "step" in results.outcomes:
        print(f"Comparison\n{tables.comparison(results)}\n")
    print(f"Verdict\n{tables.verdict(results)}\n\nWrote {options.out / 'report.html'} and results.csv.")


def fly(options: Namespace) -> None:
    """Fly a model along a signal, waypoints or a Crazyswarm trajectory."""
    from quadmimic.evaluation import viewing

    outputs = [path for path in (options.plot, options.log, options.video) if path]
    for path in outputs:
        check_writable(path)
    if options.video:
        viewing.check_video_name(options.video)
    flight = viewing.fly_along(
        options.model, options.path, options.seconds, options.seed, options.gui, options.airframe, options.rate
    )
    print(viewing.summary(flight))
    if options.plot:
        viewing.write_plot(flight, Path(options.model).stem, options.plot)
    if options.log:
        viewing.write_log(flight, options.log)
    if options.video:
        viewing.write_video(flight, options.video)
    if outputs:
        print(f"Wrote {', '.join(map(str, outputs))}.")


def export(options: Namespace) -> None:
    """Write the whole controller as C, ONNX or LiteRT."""
    from quadmimic.export import export

    print(*export(options.model, options.format, options.out, options.hover_pwm, options.airframe), sep="\n")
