"""Every way to name a controller: for flying, for scoring and for teaching."""

import importlib.util
import inspect
import os
import sys
from pathlib import Path
from typing import Any

from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.base.recipes import read_toml, shipped_names
from quadmimic.control.foreign import blamed_on, signature_of
from quadmimic.control.geometric.controller import GeometricControl
from quadmimic.control.neural.controller import NNControl
from quadmimic.control.neural.model import SHIPPED_MODELS, Model, load_model
from quadmimic.control.pid.controller import SHIPPED_GAINS, DSLPIDControl
from quadmimic.control.pid.smooth_teacher import SmoothTeacher
from quadmimic.control.tracking import ErrorLimits
from quadmimic.physics.airframe import UPSTREAM_NAMES, Airframe, load_airframe

DEFAULT_RATE = 48  # Hz
PID_GAINS = {"dslpid": "stock"} | {f"dslpid_{name}": name for name in shipped_names(SHIPPED_GAINS, ".toml")}
GEOMETRIC_GAINS = {"geometric": "robust", "geometric_agile": "agile", "geometric_untuned": "untuned"}
CLASSICAL = (*GEOMETRIC_GAINS, *PID_GAINS)


def load_controller(
    source: Any,
    airframe: Airframe | None = None,
    rate: int | None = None,
    output: str = "rpm",
    allow_failed: bool = False,
) -> Any:
    """From a name, a model, a gains file, "package.module:Class" or a class. An object is its own controller.

    A model that was trained for one airframe keeps it, whatever `airframe` is.
    """
    if isinstance(source, str | os.PathLike):
        source = os.fspath(source)
        name = str(source).lower()
        is_toml = name.endswith(".toml")
        if name in GEOMETRIC_GAINS or (is_toml and Path(source).is_file() and _holds_geometric_gains(Path(source))):
            return GeometricControl(airframe or "cf2x", output=output, gains=GEOMETRIC_GAINS.get(name, source))
        if name in PID_GAINS or is_toml:
            if output != "rpm":
                raise QuadmimicError(f"DSLPID gives only rotor speeds. For {output}, use universal or geometric.")
            return DSLPIDControl(airframe or "cf2x", gains=PID_GAINS.get(name, source))
        names = (*shipped_names(SHIPPED_MODELS, ".h5"), *CLASSICAL)
        if Path(source).exists() or name in names or name.endswith(".h5") or ("/" in name and ".py:" not in name):
            source = load_model(source)
        elif ":" in name:
            source = _imported(str(source))
        else:
            raise unknown("controller", source, (*names, "a .h5", "package.module:Class"))
    if isinstance(source, Model):
        return NNControl(
            source, airframe=airframe if source.design.any_airframe else None, output=output, allow_failed=allow_failed
        )
    if not all(hasattr(source, method) for method in ("reset", "computeControlFromState")):
        raise QuadmimicError(f"{source!r} is no controller: it needs the methods reset and computeControlFromState.")
    if inspect.isclass(source):
        return _made(source, airframe or load_airframe("cf2x"), rate or DEFAULT_RATE, output)
    return source


def load_teacher(source: Any, airframe: Airframe, rate: int, limits: ErrorLimits) -> Any:
    """Any controller that gives rotor speeds, or "smooth"."""
    if isinstance(source, str) and source.lower() == "smooth":
        return SmoothTeacher(airframe, rate, limits)
    teacher = load_controller(source, airframe, rate)
    if getattr(teacher, "output", None) == "rates":
        raise QuadmimicError("A teacher must give rotor speeds, not thrust and body rates.")
    return teacher


def _holds_geometric_gains(path: Path) -> bool:
    """As against DSLPID's."""
    table = read_toml(path)
    if not table:
        raise QuadmimicError(f"{path} holds no gains. `quadmimic finetune geometric` writes such a file.")
    if "rotors" in table:
        raise QuadmimicError(f"{path} is an airframe, not a controller. Give it with --airframe.")
    return "rpm" in table


def _imported(name: str) -> Any:
    module, _, attribute = name.partition(":")
    if module.endswith(".py"):
        meant = ".".join(Path(module).with_suffix("").parts)
        raise QuadmimicError(f"Name the module, not its file: {meant}:{attribute}, from the current folder.")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # as `python -m` would, for a class beside the recipe
    package = module.partition(".")[0]
    if not package or (package not in sys.modules and not importlib.util.find_spec(package)):
        raise QuadmimicError(f"There is no module {module!r}, either installed or in the current folder.")
    with blamed_on(f"module {module!r}"):
        imported = importlib.import_module(module)
    if not hasattr(imported, attribute):
        raise QuadmimicError(f"Cannot load {name!r}: the module has no {attribute!r}.")
    return getattr(imported, attribute)


def _made(make: type, airframe: Airframe, rate: int, output: str) -> Any:
    """A class is given those of these arguments that it names."""
    signature = signature_of(make)
    offered = {"airframe": airframe, "rate": rate, "output": output, "drone_model": _drone_model(signature, airframe)}
    arguments = {key: value for key, value in offered.items() if key in signature.parameters}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise QuadmimicError(f"Cannot make a {make.__name__}: {error}. Give it a default.") from None
    with blamed_on(make.__name__):
        return make(**arguments)


def _drone_model(signature: inspect.Signature, airframe: Airframe) -> object:
    """Upstream's controllers want their own enum, which their annotation names. Ours take the airframe itself."""
    parameter = signature.parameters.get("drone_model")
    annotation = parameter and parameter.annotation
    if annotation is Any:
        return airframe
    members = getattr(annotation, "__members__", {}).values()
    return next(
        (each for each in members if UPSTREAM_NAMES.get(each.value, each.value) == airframe.name), airframe.name
    )
