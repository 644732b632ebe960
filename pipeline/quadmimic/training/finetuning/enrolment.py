"""Which student a controller becomes."""

from dataclasses import replace
from typing import Any

import numpy as np

from quadmimic.architectures import keras_models
from quadmimic.architectures.shapes import Network
from quadmimic.control.geometric.controller import GeometricControl
from quadmimic.control.geometric.schedule import load_schedule
from quadmimic.control.neural import corrections
from quadmimic.control.neural.features import Features
from quadmimic.control.neural.model import NO_SCALES, Design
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
    """The student; and the input as another, where the student does not start by flying as the input does."""
    airframe, rng, inputs = controller.airframe, np.random.default_rng(settings.seed), len(corrections.INPUTS)
    any_airframe = settings.tasks.other_airframes > 0
    outputs = tuple(LEVELS) if any_airframe else (output,)
    if isinstance(controller, DSLPIDControl):
        return PidStudent(controller.tuning, airframe, rate, settings), None

    rival = None
    if isinstance(controller, GeometricControl):
        if not settings.add_network:
            return GeometricStudent(controller.schedule, airframe, rate, outputs, settings), None
        design = Design(airframe, rate, Features(), NO_SCALES, NEW_NETWORK.family, 1, True, {"seed": settings.seed})
        design = replace(design, schedule=controller.schedule)
        start_silent(model := keras_models.build(NEW_NETWORK, inputs, 1, settings.seed), rng)
    elif (design := controller.model.design).schedule is not None:
        model = keras_models.from_bytes(controller.model.content)
    else:
        rival = DirectStudent(controller.model, replace(settings, from_scratch=False))
        if not settings.mount or "finetuning" in design.provenance:
            return (DirectStudent(controller.model, settings), rival) if settings.from_scratch else (rival, None)
        model = keras_models.reshaped(rival.model, inputs, settings.seed)
        if not settings.from_scratch:
            model.set_weights([model.get_weights()[0], *rival.model.get_weights()[1:]])
        start_silent(model, rng)
        design = replace(design, schedule=load_schedule("robust"), scales=NO_SCALES)
    design = replace(design, airframe=airframe, rate=rate, any_airframe=any_airframe, outputs=outputs)
    return CorrectingStudent(design, model, settings), rival
