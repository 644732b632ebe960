"""The controllers of an evaluation: the user's and the baselines, each with a name and a rig."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import shipped_names
from quadmimic.control.catalogue import CLASSICAL, DEFAULT_RATE, PID_GAINS, load_controller
from quadmimic.control.interface import Controller
from quadmimic.control.neural.controller import NNControl
from quadmimic.control.neural.model import SHIPPED_MODELS, Model
from quadmimic.evaluation import origins
from quadmimic.evaluation.scenario import Rig
from quadmimic.physics.airframe import MIN_PHYSICS_RATE, Airframe, load_airframe, warn_of_assumptions

RIVALS = ("dslpid_retuned", "geometric", "geometric_agile")
PID_PREFIX = "dslpid_"
BEST_PID = f"{PID_PREFIX}{MIN_PHYSICS_RATE}"


@dataclass(frozen=True)
class Lineup:
    rigs: dict[str, Rig]  # the user's, then the baselines
    baselines: frozenset[str]
    shipped: dict[str, str]  # the name under which each is shipped, for those that are
    copies: dict[str, str]  # from a duplicate file's name to the name that flies: best.h5 repeats one family's file
    groups: dict[str, list[str]]  # models that differ only in their seeds, by a name for them all
    sources: list[Any]  # as the user gave them
    notes: list[str]  # what the reader should know before comparing

    @property
    def first(self) -> Rig:
        return next(iter(self.rigs.values()))

    @property
    def distinct(self) -> list[str]:
        return [name for name in self.rigs if name not in self.copies]

    @property
    def flies_any_airframe(self) -> bool:
        """Whether one of the user's controllers can fly other airframes than its own."""
        theirs = (rig.controller for name, rig in self.rigs.items() if name not in self.baselines)
        return any(isinstance(each, Controller) and each.for_airframe(self.first.airframe) for each in theirs)

    def rig(self, name: str) -> Rig:
        """A group has the rig of its first member."""
        return self.rigs[self.groups.get(name, [name])[0]]

    def origin(self, name: str) -> origins.Origin | None:
        controller = self.rig(name).controller
        return origins.Origin.of(controller.model.design) if isinstance(controller, NNControl) else None

    def label(self, name: str) -> str:
        """A name with those of its copies, as in "best = lstm"."""
        return " = ".join([name, *(copy for copy, original in self.copies.items() if original == name)])


def line_up(
    controllers: Any, baselines: Iterable[Any] | None, rivals: bool = True, simulator: str = "pybullet", **drone: Any
) -> Lineup:
    """`baselines` of None are the stock PIDs, with the `rivals` if wanted. `drone` is for `make_rigs`."""
    sources = _named(controllers)
    rigs = make_rigs(sources, simulator=simulator, **drone)
    first, pids = next(iter(rigs.values())), stock_pids(rigs.values())
    if baselines is None:
        baselines = [*pids, *(RIVALS if rivals else ())]
    baseline_sources = _named([] if baselines in ("none", ["none"]) else baselines)
    renamed = {name: f"{name} (yours)" if name in (*baseline_sources, *pids) else name for name in rigs}
    sources, rigs = ({renamed[name]: each for name, each in its.items()} for its in (sources, rigs))

    models = {name: rig.controller.model for name, rig in rigs.items() if isinstance(rig.controller, NNControl)}
    copies = _copies({name: model for name, model in models.items() if _is_loaded_here(sources[name])})
    designs = {name: model.design for name, model in models.items() if name not in copies}
    sources |= baseline_sources
    shipped = {name: source.lower() for name, source in sources.items() if _is_shipped(source)}
    notes = origins.mixed_datasets({name: design for name, design in designs.items() if name not in shipped})
    notes += [note for name, rig in rigs.items() for note in airframe_warnings(name, rig)]
    rigs |= {name: _baseline(source, first) for name, source in baseline_sources.items()}
    groups = origins.seed_groups(designs, taken=rigs)
    return Lineup(rigs, frozenset(baseline_sources), shipped, copies, groups, list(sources.values()), notes)


def _copies(models: Mapping[str, Model]) -> dict[str, str]:
    """For each model whose file is the same as another's, the name of the one that flies. `best` always flies."""
    originals: dict[bytes, str] = {}
    for name in sorted(models, key=lambda name: name != "best"):
        originals.setdefault(models[name].content, name)
    return {name: original for name, model in models.items() if (original := originals[model.content]) != name}


def _is_shipped(source: Any) -> bool:
    if not isinstance(source, str) or Path(source).is_file():
        return False
    return source.lower() in (*CLASSICAL, *shipped_names(SHIPPED_MODELS, ".h5")) or is_stock_pid(source)


def reference_pids(rig: Rig) -> tuple[str, str]:
    """DSLPID at the rig's rate and at its best, whose scores F1 and F1_strict divide by."""
    return f"{PID_PREFIX}{rig.rate}", BEST_PID


def stock_pids(rigs: Iterable[Rig]) -> list[str]:
    return list(dict.fromkeys([*(reference_pids(rig)[0] for rig in rigs), BEST_PID]))


def stock_pid(name: str, like: Rig) -> Rig:
    return replace(
        like,
        controller=load_controller("dslpid", like.airframe),
        rate=_checked_rate(int(name.removeprefix(PID_PREFIX))),
    )


def airframe_warnings(name: str, rig: Rig) -> list[str]:
    """A notice for a controller that is flown on a drone that it was not made for."""
    its = getattr(rig.controller, "airframe", None)
    if not isinstance(its, Airframe) or its.is_like(rig.airframe):
        return []
    other = "another " if its.name == rig.airframe.name else ""
    return [
        f"{name} was made for {other}{its.name} ({its.mass:g} kg), and is flown on "
        f"{rig.airframe.name} ({rig.airframe.mass:g} kg)."
    ]


def is_stock_pid(source: Any) -> bool:
    return isinstance(source, str) and source.startswith(PID_PREFIX) and source.removeprefix(PID_PREFIX).isdecimal()


def _baseline(source: Any, like: Rig) -> Rig:
    """A rival commands at the level that the first controller does, unless it is a DSLPID, which has only one."""
    is_pid = isinstance(source, str) and source.lower() in PID_GAINS
    output = "rpm" if is_pid else getattr(like.controller, "output", "rpm")
    if is_stock_pid(source):
        return stock_pid(source, like)
    controller = load_controller(source, like.airframe, like.rate, output, allow_failed=True)
    return replace(like, controller=controller, rate=_own_rate(controller) or like.rate)


def _own_rate(controller: Any) -> int | None:
    return controller.rate if isinstance(controller, Controller) else None


def _is_loaded_here(source: Any) -> bool:
    """Whether we make the controller from a name, file, model or class, and so can choose its airframe."""
    return isinstance(source, str | os.PathLike | Model | type)


def _checked_rate(rate: int) -> int:
    if not 1 <= rate <= 1000:
        raise QuadmimicError(f"The rate must be from 1 to 1000 Hz, not {rate}.")
    return rate


def _named(controllers: Any) -> dict[str, Any]:
    """Each controller under a distinct name. The result of `tune` stands for its best model."""
    if isinstance(controllers, Mapping):
        return {str(name): getattr(each, "best", each) for name, each in controllers.items()}
    listed = list(controllers) if isinstance(controllers, list | tuple) else [controllers]
    names = list(map(_name_of, listed))
    counts = Counter(names)
    for index, each in enumerate(listed):
        if counts[names[index]] > 1:
            names[index] = os.fspath(each) if isinstance(each, str | os.PathLike) else f"{names[index]} {index + 1}"
    return _named(dict(zip(names, listed, strict=True)))


def _name_of(source: Any) -> str:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return path.stem if path.is_file() else path.name.rpartition(":")[2]
    if isinstance(source, Model):
        return source.design.family
    return "best" if hasattr(source, "best") else getattr(source, "__name__", type(source).__name__)


def make_rigs(
    controllers: Any, airframe: Any = None, rate: int | None = None, output: str = "rpm", simulator: str = "pybullet"
) -> dict[str, Rig]:
    """Each controller by name, on one airframe. Those that fly any drone take the others' airframe and rate."""
    sources = _named(controllers)
    if not sources:
        raise QuadmimicError("Give at least one controller to evaluate.")
    rate = None if rate is None else _checked_rate(rate)
    asked = None if airframe is None else load_airframe(airframe)

    def load(name: str, airframe: Airframe | None, rate: int | None) -> Any:
        return load_controller(
            "dslpid" if is_stock_pid(sources[name]) else sources[name], airframe, rate, output, allow_failed=True
        )

    loaded = {name: load(name, asked, rate) for name in sources}
    prepared = {name for name, source in sources.items() if not _is_loaded_here(source)}
    flown = asked or _shared_airframe(loaded, prepared)
    warn_of_assumptions(flown)
    shared_rate = rate or _shared_rate(loaded, prepared)

    rigs = {}
    for name, each in loaded.items():
        if (flown, shared_rate) != (asked or load_airframe("cf2x"), rate or DEFAULT_RATE):
            each = load(name, flown, shared_rate)
        if isinstance(each, Controller) and len(each.airframe.rotors) != len(flown.rotors):
            raise QuadmimicError(
                f"{name} does not have the {len(flown.rotors)} rotors of {flown.name}. `universal` flies any."
            )
        rig = Rig(each, flown, rate or _own_rate(each) or shared_rate, simulator)
        rigs[name] = stock_pid(sources[name], rig) if is_stock_pid(sources[name]) else rig
    return rigs


def _committed(controllers: Mapping[str, Any], prepared: Collection[str]) -> list[NNControl]:
    """The networks that cannot follow the others: those trained for one rate, and objects that the user has set up."""
    networks = {name: each for name, each in controllers.items() if isinstance(each, NNControl)}
    return [each for name, each in networks.items() if each.rate or name in prepared]


def _shared_airframe(controllers: Mapping[str, Any], prepared: Collection[str]) -> Airframe:
    """That of the committed networks, or else of an object that the user has set up, or else of any controller."""
    committed = _committed(controllers, prepared)
    if len({each.airframe for each in committed}) > 1:
        raise QuadmimicError("These models are for different airframes. Evaluate them apart, or give --airframe.")
    in_order = [*committed, *(each for name, each in controllers.items() if name in prepared), *controllers.values()]
    airframes = (each.airframe for each in in_order if isinstance(getattr(each, "airframe", None), Airframe))
    return next(airframes, None) or load_airframe("cf2x")


def _shared_rate(controllers: Mapping[str, Any], prepared: Collection[str]) -> int:
    in_order = [*_committed(controllers, prepared), *controllers.values()]
    return next((each.model.design.rate for each in in_order if isinstance(each, NNControl)), DEFAULT_RATE)
