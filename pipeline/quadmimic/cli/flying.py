"""The `fly` command."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import CSV, check_output, check_outputs
from quadmimic.cli.judging import CONTROLLER
from quadmimic.cli.options import FAILURE, add_drone, add_output, command
from quadmimic.evaluation.palette import FIGURE_SUFFIXES
from quadmimic.paths import NAMES


def add_commands(commands: Any) -> None:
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
