"""The one exception that stands for a user's mistake."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType

ALIKE = 0.7  # by difflib's ratio; any less would offer "rpm" for "pwm"


class QuadmimicError(ValueError):
    """Bad input. The message names the cause and, where there is one, the remedy."""


def unknown(kind: str, name: object, known: Iterable[object]) -> QuadmimicError:
    """The error for a name that is not among the `known` ones, with the nearest as a hint."""
    names = [str(each) for each in known]
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=ALIKE)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
    return QuadmimicError(f"Unknown {kind} {name!r}. {hint}")


def import_extra(module: str, extra: str = "") -> ModuleType:
    """Import a module that the light install or the default one lacks, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise lacking(module, extra) from error


def lacking(module: str, extra: str = "") -> QuadmimicError:
    package = {"PIL": "pillow", "serial": "pyserial"}.get(module, module.replace("_", "-"))
    target = f'".[{extra}]"' if extra else "."
    return QuadmimicError(f"This needs {package}, which is not installed. In the checkout, run: pip install {target}")
