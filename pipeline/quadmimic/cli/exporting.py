"""The command that takes a model out of Python: export."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from quadmimic.cli.options import add_limits, add_out, add_output, check_folder, command, limits_of


def add_commands(commands: Any) -> None:
    parser = command(commands, "export", export)
    parser.add_argument("model", help="a .h5; universal, robust, agile or imitation")
    parser.add_argument(
        "--format", required=True, type=str.lower, choices=("c", "onnx", "litert"), help="what to write"
    )
    add_out(parser, Path("export"), "the folder to write")
    parser.add_argument("--airframe", help="the drone that universal flies; an identified Crazyflie also gets the glue")
    parser.add_argument("--rate", type=int, help="steps a second (default: the model's own, or 100 for universal)")
    add_output(parser)
    add_limits(parser)
    parser.add_argument(
        "--full-target", action="store_true", help="ONNX and LiteRT: the target also has acceleration and jerk"
    )
    parser.add_argument("--hover-pwm", type=float, help="your Crazyflie's, to write the firmware glue")


def export(options: Namespace) -> None:
    """Write the whole controller as C, ONNX or LiteRT."""
    from quadmimic.export import export

    check_folder(options.out)
    chosen = {name: getattr(options, name) for name in ("hover_pwm", "airframe", "rate", "output", "full_target")}
    print(*export(options.model, options.format, options.out, limits=limits_of(options), **chosen), sep="\n")
