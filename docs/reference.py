"""Writes reference.md from the package's signatures and the command's parser."""

import inspect
from annotationlib import Format
from argparse import ArgumentParser, _SubParsersAction
from collections.abc import Iterator
from pathlib import Path

import quadmimic
from quadmimic.cli.main import parser

METHODS = {"NNControl": ("step", "computeControl", "computeControlFromState", "reset"), "Route": ("at", "sample")}
PAGE = """\
# Reference

`python docs/reference.py` writes this page from the code.

## Commands

Each has `--help`, which explains its options. A mistake in the input exits 2, and a failed flight or model exits 1.

{commands}

## Python

Import these from `quadmimic`; `help()` says more. The three controllers have the same methods.

{names}
"""


def commands(command: ArgumentParser) -> Iterator[ArgumentParser]:
    groups = [action for action in command._actions if isinstance(action, _SubParsersAction)]
    if not groups:
        yield command
    for group in groups:
        for each in group.choices.values():
            yield from commands(each)


def command_line(command: ArgumentParser) -> str:
    actions = [action for action in command._actions if action.dest != "help"]
    arguments = [action.dest.upper() for action in actions if not action.option_strings]
    options = ", ".join(f"`{action.option_strings[0]}`" for action in actions if action.option_strings)
    return f"- **{' '.join([command.prog, *arguments])}**: {command.description} Options: {options}."


def signature(function) -> str:
    whole = inspect.signature(function, annotation_format=Format.STRING)
    bare = [each.replace(annotation=each.empty) for each in whole.parameters.values() if each.name != "self"]
    return str(inspect.Signature(bare)).replace("(0.0, 0.0, 0.0)", "zeros")


def name_lines(name: str) -> Iterator[str]:
    public = getattr(quadmimic, name)
    is_error = isinstance(public, type) and issubclass(public, Exception)
    summary = " ".join(public.__doc__.split("\n\n")[0].split())
    is_generated = summary.startswith(f"{name}(")  # a record with no docstring of its own
    yield f"- `{name}{'' if is_error else signature(public)}`{'' if is_generated else ': ' + summary}"
    for method in METHODS.get(name, ()):
        yield f"  - `.{method}{signature(getattr(public, method))}`"


def page() -> str:
    return PAGE.format(
        commands="\n".join(map(command_line, commands(parser()))),
        names="\n".join(line for name in quadmimic.__all__ for line in name_lines(name)),
    )


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
