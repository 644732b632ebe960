"""What several commands share."""

import argparse
import math
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import NAMED_RECIPES, shipped_names
from quadmimic.control.catalogue import DEFAULT_RATE
from quadmimic.evaluation.scenarios import SCENARIOS
from quadmimic.paths.limits import FASTEST_BODY_RATE, RIGHT_ANGLE, Limits
from quadmimic.physics.airframe import airframe_names
from quadmimic.physics.rotations import DEGREE

DATASET = Path("dataset/flights.h5")
MODELS = Path("architectures")
RESULTS = Path("results")
FAILURE, MISTAKE, INTERRUPTED = 1, 2, 130  # exit statuses
FILE_SUFFIXES = (".h5", ".html", ".csv", ".c", ".h", ".onnx", ".tflite")  # of what commands write into a folder
SCENARIO_NAMES = ", ".join(SCENARIOS)
AIRFRAME_NAMES = ", ".join(airframe_names())


def command(commands: Any, name: str, run: Callable[[argparse.Namespace], int | None]) -> argparse.ArgumentParser:
    """A command whose help is its handler's docstring."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def fail(message: str, status: int = FAILURE) -> int:
    print(f"quadmimic: {message}", file=sys.stderr)
    return status


def add_out(parser: argparse.ArgumentParser, default: Path | None, what: str, type: type = Path) -> None:
    shown = f" (default: {default})" if default else ""
    parser.add_argument("--out", type=type, default=default, help=what + shown)


def add_out_file(parser: argparse.ArgumentParser, default: Path | None, what: str) -> None:
    """It stays as typed, for `check_output`: a Path would drop the final slash that marks a folder."""
    add_out(parser, default, what, type=str)


def check_folder(out: Path) -> None:
    """Refuse to make a folder with a name that was meant for a file in it."""
    if out.suffix.lower() in FILE_SUFFIXES and not out.is_dir():
        raise QuadmimicError(f"--out is a folder here, and {out} names a file. Give one such as {out.with_suffix('')}.")


def add_recipe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--recipe", help=f"a TOML file, or {', '.join(shipped_names(NAMED_RECIPES, '.toml'))}")
    parser.add_argument("--seed", type=int, help="instead of the recipe's")


def add_drone(parser: argparse.ArgumentParser, whose: str = "the model's own") -> None:
    parser.add_argument("--airframe", help=f"a TOML or URDF file, or {AIRFRAME_NAMES} (default: {whose}, or cf2x)")
    parser.add_argument("--rate", type=int, help=f"control rate, in Hz (default: {whose}, or {DEFAULT_RATE})")


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output", default="rpm", type=str.lower, choices=("rpm", "rates"),
        help="the command: rotor speeds, or thrust and body rates for an autopilot (default: rpm)",
    )  # fmt: skip


def add_limits(parser: argparse.ArgumentParser, of_speed: str = "", of_tilt: str = "") -> None:
    """`of_speed` and `of_tilt` continue the help of those two."""
    for name, unit, ceiling, factor, meaning in (
        ("speed", "m/s", math.inf, 1.0, f"the greatest speed{of_speed}"),
        ("tilt", "degrees", RIGHT_ANGLE, DEGREE, f"the greatest tilt{of_tilt}"),
        ("body-rate", "degrees/s", FASTEST_BODY_RATE, DEGREE, "the greatest rate of turn"),
    ):
        parser.add_argument(f"--max-{name}", type=_limit(unit, ceiling, factor), metavar=unit.upper(), help=meaning)


def limits_of(options: argparse.Namespace) -> Limits:
    return Limits(options.max_speed, options.max_tilt, options.max_body_rate)


def _limit(unit: str, ceiling: float, factor: float = 1.0) -> Callable[[str], float]:
    """A parser of a limit in `unit`, which `factor` turns into SI. `ceiling` is in SI."""

    def number(text: str) -> float:
        if not 0 < (value := float(text) * factor) < ceiling:
            below = f" and below {ceiling / factor:g}" if math.isfinite(ceiling) else ""
            raise ArgumentTypeError(f"give it in {unit}, above 0{below}, not {text}")
        if factor == DEGREE and value < DEGREE:
            raise ArgumentTypeError(f"{text} looks like radians. Give it in {unit}: {float(text) / DEGREE:.0f}")
        return value

    return number
