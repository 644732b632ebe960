"""The `fly` command."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import CSV, check_output, check_outputs, write_outputs
from quadmimic.cli import connecting
from quadmimic.cli.judging import CONTROLLER
from quadmimic.cli.options import FAILURE, add_drone, add_limits, add_output, command, limits_of
from quadmimic.evaluation.palette import FIGURE_SUFFIXES
from quadmimic.paths import NAMES
from quadmimic.paths.timed_path import Routing


def add_commands(commands: Any) -> None:
    parser = command(commands, "fly", fly)
    parser.add_argument("model", help=CONTROLLER)
    parser.add_argument(
        "path", nargs="?", default="lemniscate",
        help=f"a CSV, a TUM file, a .plan or .waypoints mission, or {', '.join(NAMES)} (default: %(default)s)",
    )  # fmt: skip
    add_limits(parser, ", and that of waypoints with no times (default: 0.5 there)", " (default: 30 on waypoints)")
    parser.add_argument("--takeoff", action="store_true", help="start on the ground, under the path's first point")
    parser.add_argument("--land", action="store_true", help="end on the ground, under its last point")
    parser.add_argument("--seconds", type=float, help="how long to fly (default: 10, or the whole file)")
    parser.add_argument("--seed", type=int, default=0, help="of a named signal")
    parser.add_argument("--drone", metavar="ID", help="whose waypoints to fly, where the file has several drones'")
    parser.add_argument("--gui", action="store_true", help="watch in PyBullet's window")
    parser.add_argument("--plot", metavar="FILE", help="draw the path, error, speed and tilt: .png, .svg, .pdf or .jpg")
    parser.add_argument("--log", metavar="FILE", help="write each step's state, target and command: .csv")
    parser.add_argument("--video", metavar="FILE", help="film the flight, with no display: .gif or .mp4")
    add_drone(parser)
    add_output(parser)
    connecting.add_options(parser)


def fly(options: Namespace) -> int:
    """Fly a controller along a signal, waypoints, a trajectory or a mission. A crash exits with status 1."""
    connecting.check_options(options)
    if Path(options.path).suffix.lower() in (".toml", ".urdf"):
        raise QuadmimicError(f"{options.path} is not a path to fly. For an airframe, say --airframe {options.path}.")
    kinds = ((options.plot, FIGURE_SUFFIXES), (options.log, CSV), (options.video, (".gif", ".mp4")))
    inputs = [options.model, options.path, options.airframe]
    outputs = [check_output(path, inputs, suffixes) for path, suffixes in kinds if path is not None]
    check_outputs(outputs)
    routing = Routing(limits_of(options), options.takeoff, options.land)
    if options.connect is not None:
        return connecting.fly(options, routing)
    from quadmimic.evaluation import flight_files, viewing

    flight = viewing.fly_along(
        options.model, options.path, options.seconds, options.seed, options.gui, options.drone, print, routing,
        airframe=options.airframe, rate=options.rate, output=options.output,
    )  # fmt: skip
    files: dict[str, bytes | str] = {}
    if options.plot:
        title = f"{Path(options.model).name} along {Path(options.path).name}"
        files[options.plot] = flight_files.plot_file(flight, title, options.plot)
    if options.log:
        files[options.log] = flight_files.log_text(flight)
    if options.video:
        from quadmimic.evaluation.video import video_file

        files[options.video] = video_file(flight, Path(options.video))
    write_outputs(files)
    if outputs:
        print(f"Wrote {', '.join(map(str, outputs))}.")
    return FAILURE if viewing.failed(flight) else 0
