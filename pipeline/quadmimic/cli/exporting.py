"""The command that takes a model out of Python: export."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from quadmimic.cli.options import add_out, command


def add_commands(commands: Any) -> None:
    parser = command(commands, "export", export)
    parser.add_argument("model", help="a .h5; imitation, agile or robust")
    parser.add_argument(
        "--format", required=True, type=str.lower, choices=("c", "onnx", "litert"), help="what to write"
    )
    add_out(parser, Path("export"), "the folder to write")
    parser.add_argument("--hover-pwm", type=float, help="your Crazyflie's, to write the firmware glue")
    parser.add_argument("--airframe", help="an identified airframe, whose thrust map does the same")


def export(options: Namespace) -> None:
    """Write the whole controller as C, ONNX or LiteRT."""
    from quadmimic.export import export

    print(*export(options.model, options.format, options.out, options.hover_pwm, options.airframe), sep="\n")
