"""`fly --connect`: the same flight, on PX4 or ArduCopter."""

import io
import math
import signal
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import write_output
from quadmimic.cli.options import FAILURE, INTERRUPTED
from quadmimic.control.catalogue import load_controller
from quadmimic.control.interface import Controller
from quadmimic.paths import load_path
from quadmimic.paths.timed_path import Routing, TimedPath
from quadmimic.physics.airframe import Airframe, load_airframe
from quadmimic.physics.state import REFERENCE_COLUMNS, STATE_SIZE

if TYPE_CHECKING:
    from quadmimic.links import Link

RATE = 100  # Hz, of a named signal and of the plot
FARTHEST_HOME = 500.0  # m from the drone; a mission that was planned further off is for somewhere else
LINK_FLAGS, SIMULATOR_FLAGS = ("arm", "set_parameters", "here"), ("gui", "video", "rate")


def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("on PX4 or ArduCopter", "No hardware has flown. Rehearse in their simulators.")
    group.add_argument(
        "--connect", metavar="ADDRESS", help="such as udpin:127.0.0.1:14540, tcp:127.0.0.1:5762 or /dev/ttyAMA0,921600"
    )
    group.add_argument("--arm", action="store_true", help="arm, take off and land (default: take over from a hover)")
    group.add_argument("--set-parameters", action="store_true", help="set what a safe flight needs, and put it back")
    group.add_argument("--here", action="store_true", help="fly a mission as if its home were where the drone is")


def check_options(options: Namespace) -> None:
    for name in LINK_FLAGS if options.connect is None else SIMULATOR_FLAGS:
        if getattr(options, name):
            relation = "needs --connect" if options.connect is None else "is for the simulator, and not for --connect"
            raise QuadmimicError(f"--{name.replace('_', '-')} {relation}.")


def fly(options: Namespace, routing: Routing) -> int:
    """A hand-back exits with status 1. What was flown is written, however the flight ends."""
    from quadmimic.links import GENTLE, HandedBack, Link

    stated = {name: value for name, value in asdict(routing.limits).items() if value is not None}
    routing = replace(routing, limits=replace(GENTLE, **stated))
    # Mistakes in these are found before the drone is touched.
    path = _path(options, routing)
    _controller(options.model, load_airframe("quad_x"))
    usual = {each: signal.signal(each, signal.default_int_handler) for each in (signal.SIGTERM, signal.SIGHUP)}
    link, status = None, 0
    try:
        with Link(
            options.connect, limits=routing.limits, airframe=options.airframe, set_parameters=options.set_parameters
        ) as link:
            _fly(link, options, routing, path)
    except (HandedBack, OSError) as reason:
        print(str(reason).rstrip(".") + ".")
        status = FAILURE
    except KeyboardInterrupt:
        print(
            f"Interrupted. {link.autopilot.name} has the drone, in {link.autopilot.mode}." if link else "Interrupted."
        )
        status = INTERRUPTED
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if link and len(link.log):
            _report(link, options)
    return status


def _path(options: Namespace, routing: Routing) -> TimedPath:
    return load_path(options.path, RATE, options.seconds, options.seed, options.drone, routing)


def _controller(model: str, airframe: Airframe) -> Controller:
    """The path is within the limits already. A governor on top would trail it, at a real link's low authority."""
    controller = load_controller(model, airframe, RATE, "rates")
    if not (isinstance(controller, Controller) and controller.output == "rates"):
        raise QuadmimicError(f"{model} cannot fly an autopilot. Use universal or geometric, or quadmimic.links.Link.")
    return controller


def _fly(link: Link, options: Namespace, routing: Routing, path: TimedPath) -> None:
    from quadmimic.links.placing import TAKEOFF_HEIGHT, PlacedPath

    takes_off = options.arm and link.vehicle.is_on_ground
    drone = link.state if takes_off else link.wait_for_hover()
    if path.origin and not options.here:
        home = link.vehicle.place()
        if not math.hypot(*home.offsets(path.origin.latitude, path.origin.longitude)) <= FARTHEST_HOME:
            raise QuadmimicError(
                f"{options.path} was planned for {path.origin.latitude:.5f}, {path.origin.longitude:.5f}, and the "
                f"drone is over {FARTHEST_HOME:g} m from there, at {home.latitude:.5f}, {home.longitude:.5f}. "
                "To fly its shape from where the drone is, give --here."
            )
        path = link.connection.meanwhile(lambda: _path(options, replace(routing, home=home)))
    placed = link.connection.meanwhile(lambda: PlacedPath(path, drone, options.seconds))
    print(*path.notes, f"The path takes {placed.duration:.0f} s.", sep="\n")
    if takes_off:
        link.take_off(min(TAKEOFF_HEIGHT, max(placed.at(0.0).position[2], 1.0)))
    link.fly(link.connection.meanwhile(lambda: _controller(options.model, link.airframe)), placed)
    if takes_off or placed.lands:
        link.land()
        print("Landed and disarmed.")
    else:
        print(f"{link.autopilot.name} has the drone, in {link.autopilot.mode}.")


def _report(link: Link, options: Namespace) -> None:
    from quadmimic.links.flight import LOG_COLUMNS
    from quadmimic.simulation.flight import FlightRecord

    log = link.log
    times = np.arange(log[0, 0], log[-1, 0] + 0.5 / RATE, 1 / RATE)
    even = log[np.searchsorted(log[:, 0], times - 0.5 / RATE), 1:-1, None]
    states, targets, commands = np.split(even, np.cumsum([STATE_SIZE, len(REFERENCE_COLUMNS)]), axis=1)
    flight = FlightRecord(link.airframe, RATE, states, targets, commands)
    print(
        f"Flew {flight.times[-1]:.1f} s. By the autopilot's estimate, the error was "
        f"{1000 * np.sqrt(np.mean(flight.distance**2)):.0f} mm RMS and {1000 * flight.distance.max():.0f} mm at most, "
        f"and the tilt {flight.tilt.max():.0f}° at most."
    )
    if options.log:
        np.savetxt(text := io.StringIO(), log, "%.9g", ",", header=",".join(LOG_COLUMNS), comments="")
        write_output(options.log, text.getvalue())
    if options.plot:
        from quadmimic.evaluation.flight_files import plot_file

        title = f"{Path(options.model).name} along {Path(options.path).name}, on {link.autopilot.name}"
        write_output(options.plot, plot_file(flight, title, options.plot, "thrust (m/s²) and body rates (rad/s)"))
    if written := [each for each in (options.plot, options.log) if each]:
        print(f"Wrote {', '.join(written)}.")
