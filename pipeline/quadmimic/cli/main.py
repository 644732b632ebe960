"""The `quadmimic` command. Each handler imports what it needs, so that `--help` and `info` are quick."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from importlib import metadata

from quadmimic.base.errors import QuadmimicError, lacking
from quadmimic.base.files import locking_outputs
from quadmimic.cli import data, exporting, flying, judging, learning, logs
from quadmimic.cli.options import AIRFRAME_NAMES, FAILURE, INTERRUPTED, MISTAKE, SCENARIO_NAMES, fail

AGAIN = "Nothing finished is lost: run the same command again to carry on."


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="quadmimic",
        description="Fly any multirotor with one small network, or turn a PID controller into a network.",
        epilog=f"Scenarios: {SCENARIO_NAMES}. Airframes: {AIRFRAME_NAMES}.",
    )
    root.add_argument("--version", action="version", version=f"quadmimic {metadata.version('quadmimic')}")
    commands = root.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in (data, logs, learning, judging, flying, exporting):
        group.add_commands(commands)
    return root


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does, where the locale has no ° or ↑
    options = parser().parse_args(arguments)
    try:
        with _showing_log(), locking_outputs():
            status = options.run(options)
        sys.stdout.flush()
    except QuadmimicError as error:
        return fail(str(error), MISTAKE)
    except ModuleNotFoundError as error:  # as after `pip install --no-deps`, which serves NNControl alone
        return fail(str(lacking(str(error.name))), MISTAKE)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return fail(f"{error}. {AGAIN}", MISTAKE)
    except BrokenExecutor, MemoryError:
        return fail(f"Memory ran out, or a worker was killed. Try fewer workers. {AGAIN}", FAILURE)
    except KeyboardInterrupt:
        return fail(f"Interrupted. {AGAIN}", INTERRUPTED)
    return status or 0


@contextmanager
def _showing_log() -> Iterator[None]:
    """Print what the library logs, among the command's own lines."""
    log, handler = logging.getLogger("quadmimic"), logging.StreamHandler(sys.stdout)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    log.propagate = False  # TensorFlow gives the root logger a handler, which would repeat each line
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.propagate = True
