"""Who flies: the user's controllers by name, each on its rig, and the baselines beside them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.dslpid_control import SHIPPED_GAINS, DSLPIDControl
from quadmimic.control.nn_control import NNControl
from quadmimic.evaluation import origins
from quadmimic.evaluation.scenario import Rig
from quadmimic.physics.airframe import MIN_PHYSICS_RATE, Airframe, load_airframe

DEFAULT_RATE = 48  # Hz
RIVALS = ("dslpid_retuned", "dslpid_agile", "dslpid_robust")
PID_PREFIX = "dslpid_"
BEST_PID = f"{PID_PREFIX}{MIN_PHYSICS_RATE}"


@dataclass(frozen=True)
class Lineup:
    rigs: dict[str, Rig]  # the user's, then the baselines
    baselines: frozenset[str]
    copies: dict[str, str]  # to the name that it flies under: best.h5 is one family's file again
    groups: dict[str, list[str]]  # models that differ only in their seeds, by a name for them all
    sources: list[Any]  # as the user gave them
    notes: list[str]  # what the reader should know before comparing

    @property
    def first(self) -> Rig:
        return next(iter(self.rigs.values()))

    @property
    def distinct(self) -> list[str]:
        return [name for name in self.rigs if name not in self.copies]

    def label(self, name: str) -> str:
        """A name with those of its copies, as in "best = lstm"."""
        return " = ".join([name, *(copy for copy, original in self.copies.items() if original == name)])


def line_up(
    controllers: Any, baselines: Iterable[Any] | None, rivals: bool = True, simulator: str = "pybullet", **drone: Any
) -> Lineup:
    """`baselines` of None are the stock PIDs, with the `rivals` if wanted. `drone` is for `make_rigs`."""
    sources = _named(controllers)
    rigs = make_rigs(sources, simulator=simulator, **drone)
    first = next(iter(rigs.values()))
    if baselines is None:
        baselines = [*stock_pids(rigs.values()), *(RIVALS if rivals else ())]
    rival_sources = _named(baselines)
    theirs = {name: _baseline(source, first) for name, source in rival_sources.items()}
    yours = {name: f"{name} (yours)" if name in theirs or name in stock_pids(rigs.values()) else name for name in rigs}
    rigs = {yours[name]: rig for name, rig in rigs.items()}

    models = {name: rig.controller.model for name, rig in rigs.items() if type(rig.controller) is NNControl}
    originals: dict[bytes, str] = {}
    for name in sorted(models, key=lambda name: name != "best"):
        originals.setdefault(models[name].content, name)
    copies = {name: originals[model.content] for name, model in models.items() if originals[model.content] != name}
    designs = {name: model.design for name, model in models.items() if name not in copies}
    shipped = {yours[name] for name, each in sources.items() if isinstance(each, str) and not Path(each).is_file()}
    notes = origins.mixed_datasets({name: its for name, its in designs.items() if name not in shipped})
    notes += [note for name, rig in rigs.items() for note in misfits(name, rig)]
    groups = origins.seed_groups(designs, rigs | theirs)
    return Lineup(rigs | theirs, frozenset(theirs), copies, groups, [*sources.values(), *rival_sources.values()], notes)


def yardsticks_of(rig: Rig) -> tuple[str, str]:
    """DSLPID at the rig's rate and at its best, whose scores F1 and F1_strict divide by."""
    return f"{PID_PREFIX}{rig.rate}", BEST_PID


def stock_pids(rigs: Iterable[Rig]) -> list[str]:
    return list(dict.fromkeys([*(yardsticks_of(rig)[0] for rig in rigs), BEST_PID]))


def stock_pid(name: str, like: Rig) -> Rig:
    return replace(
        like, controller=DSLPIDControl(like.airframe), rate=_checked_rate(int(name.removeprefix(PID_PREFIX)))
    )


def misfits(name: str, rig: Rig) -> list[str]:
    """A notice for a controller that is flown on a drone that it was not made for."""
    its = getattr(rig.controller, "airframe", None)
    if not isinstance(its, Airframe) or its == rig.airframe:
        return []
    other = "another " if its.name == rig.airframe.name else ""
    return [
        f"{name} was made for {other}{its.name} ({its.mass:g} kg), and is flown on "
        f"{rig.airframe.name} ({rig.airframe.mass:g} kg)."
    ]


def _is_stock_pid(source: Any) -> bool:
    return isinstance(source, str) and source.startswith(PID_PREFIX) and source.removeprefix(PID_PREFIX).isdecimal()


def _baseline(source: Any, like: Rig) -> Rig:
    if _is_stock_pid(source):
        return stock_pid(source, like)
    controller = load_controller(source, like.airframe)
    return replace(like, controller=controller, rate=getattr(controller, "rate", None) or like.rate)


def _checked_rate(rate: int) -> int:
    if not 1 <= rate <= 1000:
        raise QuadmimicError(f"The rate must be from 1 to 1000 Hz, not {rate}.")
    return rate


def load_controller(source: Any, airframe: Airframe | None = None) -> Any:
    """A model, "dslpid", "dslpid_retuned" and the like, or a gains file. An object is its own controller."""
    if not isinstance(source, str | Path):
        if not all(hasattr(source, method) for method in ("reset", "computeControlFromState")):
            raise QuadmimicError(f"{source!r} is no controller: it needs reset and computeControlFromState.")
        return source
    name = str(source).lower()
    gains = {"dslpid": "stock"} | {PID_PREFIX + path.stem: path for path in SHIPPED_GAINS.glob("*.toml")}
    if name.endswith(".toml") or name in gains:
        return DSLPIDControl(airframe or "cf2x", gains=gains.get(name, source))
    return NNControl(source)


def _named(controllers: Any) -> dict[str, Any]:
    if isinstance(controllers, Mapping):
        return {str(name): each for name, each in controllers.items()}
    listed = list(controllers) if isinstance(controllers, list | tuple) else [controllers]
    names = [Path(each).stem if isinstance(each, str | Path) else type(each).__name__ for each in listed]
    counts = Counter(names)
    return {
        name if counts[name] == 1 else str(each) if isinstance(each, str | Path) else f"{name} {index + 1}": each
        for index, (name, each) in enumerate(zip(names, listed, strict=True))
    }


def make_rigs(
    controllers: Any, airframe: Any = None, rate: int | None = None, simulator: str = "pybullet"
) -> dict[str, Rig]:
    """Each controller by name, on the one airframe that they all fly."""
    sources = _named(controllers)
    if not sources:
        raise QuadmimicError("Give at least one controller to evaluate.")
    rate = None if rate is None else _checked_rate(rate)
    loaded = {name: load_controller("dslpid" if _is_stock_pid(source) else source) for name, source in sources.items()}
    networks = [each for each in loaded.values() if isinstance(each, NNControl)]
    if airframe is not None:
        airframe = load_airframe(airframe)
    elif len({each.airframe for each in networks}) > 1:
        raise QuadmimicError("These models are for different airframes. Evaluate them apart, or give --airframe.")
    else:
        its = getattr([*networks, *loaded.values()][0], "airframe", None)
        airframe = its if isinstance(its, Airframe) else load_airframe("cf2x")
    if any(len(each.airframe.rotors) != len(airframe.rotors) for each in networks):
        raise QuadmimicError(f"A model does not have the {len(airframe.rotors)} rotors of {airframe.name}.")
    shared_rate = rate or (networks[0].model.design.rate if networks else DEFAULT_RATE)
    return {
        name: stock_pid(sources[name], Rig(each, airframe, shared_rate, simulator))
        if _is_stock_pid(sources[name])
        else Rig(each, airframe, rate or each.rate or shared_rate, simulator)
        if isinstance(each, NNControl)
        else Rig(load_controller(sources[name], airframe), airframe, shared_rate, simulator)
        for name, each in loaded.items()
    }
