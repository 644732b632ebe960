"""`finetune`: from a controller and a recipe to a better controller on disk."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quadmimic.base.checkpoints import Checkpoints, checkpoints_for
from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import (
    HDF5,
    TOML,
    check_output,
    digest,
    locking_outputs,
    set_aside,
    write_atomically,
    write_output,
)
from quadmimic.control.catalogue import DEFAULT_RATE, load_controller
from quadmimic.control.geometric.controller import GeometricControl
from quadmimic.control.geometric.gains import schedule_toml
from quadmimic.control.geometric.reach import check_reach
from quadmimic.control.geometric.schedule import LONGEST_PERIOD
from quadmimic.control.interface import checked_output
from quadmimic.control.neural.controller import NNControl
from quadmimic.control.neural.model import CorrectingDesign, DirectDesign, Model, load_model
from quadmimic.control.pid.controller import DSLPIDControl
from quadmimic.physics.airframe import load_airframe, warn_of_assumptions
from quadmimic.training.finetuning.settings import Finetuning
from quadmimic.training.recipe import load_recipe

if TYPE_CHECKING:
    from quadmimic.training.finetuning.loop import Improvement

MODELS = Path("architectures")
MAX_RATE = 1000  # Hz


@dataclass(frozen=True)
class Finetuned:
    """Stands for its file wherever a model's or a gains file's path is taken."""

    path: Path
    improvement: Improvement
    failed: bool = False  # nothing beat the input, and its copy at `path` was kept away from the output

    @property
    def model(self) -> Model:
        return load_model(self.path)

    def __fspath__(self) -> str:
        return str(self.path)


@locking_outputs()
def finetune(
    model: Any,
    recipe: Any = None,
    out: str | Path | None = None,
    *,
    airframe: Any = None,
    rate: int | None = None,
    output: str = "rpm",
    minutes: float | None = None,
    seed: int | None = None,
    terms: Callable | Mapping[str, Callable] | None = None,
) -> Finetuned:
    """Improve a model, or a classical controller's gains.

    A file that is at `out` stays until the run ends with an improvement. Where there is none, `out` is the best so far.
    `terms` are losses of your own, by name: each takes a `Flown`, and returns a tensor with the drones last.
    """
    began = time.monotonic()
    settings = load_recipe(recipe).finetune.overridden({"minutes": minutes, "seed": seed})
    own_terms = {getattr(terms, "__name__", "own"): terms} if callable(terms) else terms or {}
    if not isinstance(own_terms, Mapping) or not all(map(callable, own_terms.values())):
        raise QuadmimicError(f"terms must be a function, or a dictionary of them by name, not {terms!r}.")
    if taken := own_terms.keys() & {"total", "updates", *settings.objective.as_table()}:
        raise QuadmimicError(f"The objective already has a term called {min(taken)!r}. Give yours another name.")
    frame = None if airframe is None else load_airframe(airframe)
    if frame:
        warn_of_assumptions(frame)
    controller = load_controller(getattr(model, "best", model), frame, rate, allow_failed=True)
    rate = _checked_rate(controller, settings, frame, rate, checked_output(output))

    makes_model = isinstance(controller, NNControl) or (
        isinstance(controller, GeometricControl) and settings.add_network
    )
    suffixes = HDF5 if makes_model else TOML
    path = check_output(out or MODELS / f"finetuned{suffixes[0]}", (model, recipe, airframe), suffixes)

    from quadmimic.training.finetuning import enrolment, loop  # TensorFlow, once the input is known to be good

    student, rival = enrolment.student_for(controller, settings, rate, checked_output(output))
    is_copied = rival or not makes_model  # any other input is first given this run's airframe and rate
    original = _content(controller) if is_copied else student.file({"recipe": settings.as_table(), "history": []})
    inputs = (_content(controller), controller.airframe.as_table(), rate, output)
    with checkpoints_for(path, digest(*inputs, replace(settings, minutes=0.0).as_table())) as checkpoints:
        if own_terms:  # there is no telling whether a function is the one that an earlier run had
            checkpoints.folder = None
        is_taken = path.exists() and not _is_unfinished(path, checkpoints)

        def keep(content: bytes) -> None:
            if not is_taken:
                # Both hashes are recorded, as a kill may come before or after the write.
                checkpoints.save("written", [digest(content), path.exists() and digest(path.read_bytes())])
                write_atomically(path, content)

        result = loop.improve(loop.Trainer(student, settings, dict(own_terms)), checkpoints, rival, keep, began)
        would_harm = (is_taken and path.read_bytes() != original) or (makes_model and load_model(original).failed)
        failed = result.content is None and would_harm
        return Finetuned(write_output(set_aside(path) if failed else path, result.content or original), result, failed)


def _is_unfinished(path: Path, checkpoints: Checkpoints) -> bool:
    """Whether the file is a checkpoint of the run that is being carried on."""
    written = checkpoints.load("written")
    return written is not None and digest(path.read_bytes()) in written[0]


def _content(controller: Any) -> bytes:
    if isinstance(controller, NNControl):
        return controller.model.content
    return (
        controller.tuning.toml() if isinstance(controller, DSLPIDControl) else schedule_toml(controller.schedule)
    ).encode()


def _checked_rate(controller: Any, settings: Finetuning, airframe: Any, rate: int | None, output: str) -> int:
    """The rate to train at, once the controller is known to suit what is asked."""
    if type(controller) not in (NNControl, GeometricControl, DSLPIDControl):
        raise QuadmimicError("Only a model, the geometric controller or DSLPID can be fine-tuned.")
    if rate is not None and not 1 / LONGEST_PERIOD <= rate <= MAX_RATE:
        raise QuadmimicError(f"The rate must be from {1 / LONGEST_PERIOD:g} to {MAX_RATE} Hz, not {rate}.")
    design = controller.model.design if isinstance(controller, NNControl) else None
    is_geometric = isinstance(controller, GeometricControl) or isinstance(design, CorrectingDesign)
    if design and not design.any_airframe and airframe is not None and not airframe.is_like(design.airframe):
        raise QuadmimicError("This model keeps its airframe. For another, start from `universal`.")
    if isinstance(design, DirectDesign):
        if rate not in (None, design.rate):
            raise QuadmimicError("This model keeps its rate. For another, start from `universal`.")
        if not design.streaming or design.features.kind != "errors":
            raise QuadmimicError(
                "A paper-recipe model cannot be fine-tuned: it runs afresh on each window or sees absolute "
                "positions. Fine-tune a model of the default recipe."
            )
        if controller.model.failed and not settings.mount:
            raise QuadmimicError("This model failed validation, so it can be fine-tuned only with mount = true.")
        if settings.mount and "finetuning" not in design.provenance:
            check_reach(design.airframe)
    if not is_geometric and (output != "rpm" or settings.tasks.other_airframes):
        raise QuadmimicError("For body rates or other airframes, start from `universal` or `geometric`.")
    if settings.tasks.other_airframes and len(controller.airframe.rotors) != 4:
        raise QuadmimicError("Other airframes are drawn with four rotors, and so must --airframe have.")
    return rate or (design.rate if design else DEFAULT_RATE)
