"""From a controller to the student, or trainable form of it, that fine-tuning improves."""

from dataclasses import replace
from typing import Any

import numpy as np

from quadmimic.architectures import keras_models
from quadmimic.architectures.shapes import Network
from quadmimic.control.geometric.controller import GeometricControl
from quadmimic.control.geometric.correction import INPUT_NAMES
from quadmimic.control.geometric.gains import load_schedule
from quadmimic.control.neural.model import CorrectingDesign
from quadmimic.control.pid.controller import DSLPIDControl
from quadmimic.physics.state import LEVELS
from quadmimic.training.finetuning.direct_student import DirectStudent
from quadmimic.training.finetuning.settings import Finetuning
from quadmimic.training.finetuning.students import (
    CorrectingStudent,
    GeometricStudent,
    PidStudent,
    Student,
    start_silent,
)

NEW_NETWORK = Network("lstm", lstm_units=(28,), dense_units=(48,))  # 9,488 multiply-adds


def student_for(controller: Any, settings: Finetuning, rate: int, output: str) -> tuple[Student, Student | None]:
    """The student. If it does not start by flying as `controller` does, a second one that does, for it to beat."""
    airframe, rng, inputs = controller.airframe, np.random.default_rng(settings.seed), len(INPUT_NAMES)
    any_airframe = settings.tasks.other_airframes > 0
    outputs = tuple(LEVELS) if any_airframe else (output,)
    if isinstance(controller, DSLPIDControl):
        return PidStudent(controller.tuning, airframe, rate, settings), None

    rival = None
    if isinstance(controller, GeometricControl):
        if not settings.add_network:
            return GeometricStudent(controller.schedule, airframe, rate, outputs, settings), None
        design = CorrectingDesign(airframe, rate, controller.schedule, NEW_NETWORK.family, {"seed": settings.seed})
        start_silent(model := keras_models.build(NEW_NETWORK, inputs, 1, settings.seed), rng)
    elif isinstance(design := controller.model.design, CorrectingDesign):
        model = keras_models.from_bytes(controller.model.content)
    else:
        rival = DirectStudent(controller.model, replace(settings, from_scratch=False))
        if not settings.mount or "finetuning" in design.provenance:
            return (DirectStudent(controller.model, settings), rival) if settings.from_scratch else (rival, None)
        model = keras_models.reshaped(rival.model, inputs, settings.seed)
        if not settings.from_scratch:
            model.set_weights([model.get_weights()[0], *rival.model.get_weights()[1:]])
        start_silent(model, rng)
        design = CorrectingDesign(airframe, rate, load_schedule("robust"), design.family, design.provenance)
    design = replace(design, airframe=airframe, rate=rate, any_airframe=any_airframe, outputs=outputs)
    return CorrectingStudent(design, model, settings), rival
