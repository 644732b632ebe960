"""Improving a controller by gradients through the twin."""

from pathlib import Path
from typing import TYPE_CHECKING

from quadmimic.base.checkpoints import shelf_for
from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import check_writable, digest, write_atomically
from quadmimic.control.dslpid_control import DSLPIDControl
from quadmimic.control.nn_control import NNControl
from quadmimic.evaluation.lineup import make_rigs
from quadmimic.training.finetuning.settings import Finetuning

if TYPE_CHECKING:
    from quadmimic.training.finetuning.loop import Improvement


def finetune(
    source: str | Path,
    settings: Finetuning,
    out: str | Path | None = None,
    airframe: str | Path | None = None,
    rate: int | None = None,
    folder: Path = Path(),
) -> "tuple[Path, Improvement]":
    """Improve a model or DSLPID's gains. The result, never worse in validation, goes to `out` or into `folder`."""
    (rig,) = make_rigs(source, airframe, rate).values()
    controller = rig.controller
    if isinstance(controller, NNControl):
        design, original = controller.model.design, controller.model.content
        if (rig.airframe, rig.rate) != (design.airframe, design.rate):
            raise QuadmimicError("A model keeps its airframe and rate. For others, start from `quadmimic dataset`.")
        if not design.streaming or design.features.kind != "errors":
            raise QuadmimicError(
                "A paper-recipe model cannot be fine-tuned: it runs afresh on each window or sees absolute "
                "positions. Fine-tune a model of the default recipe."
            )
    else:
        assert isinstance(controller, DSLPIDControl)
        original = controller.tuning.toml().encode()
    path = Path(out or folder / ("finetuned.h5" if isinstance(controller, NNControl) else "finetuned.toml"))
    check_writable(path)

    from quadmimic.training.finetuning import loop, students  # TensorFlow, once the input is known to be good

    with shelf_for(path, digest(original, settings.as_table(), rig.airframe.as_table(), rig.rate)) as shelf:
        student: students.Student
        if isinstance(controller, NNControl):
            student = students.NetworkStudent(controller.model, settings)
        else:
            student = students.GainsStudent(controller.tuning, rig.airframe, rig.rate, settings)
        result = loop.improve(student, settings, shelf)
        return write_atomically(path, result.content or original, keep_previous=True), result
