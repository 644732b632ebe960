"""DAgger: the student flies in the twin, and the teacher labels the states that it reaches."""

from dataclasses import replace

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.catalogue import load_teacher
from quadmimic.control.neural.controller import NNControl
from quadmimic.control.neural.model import DirectDesign, Model
from quadmimic.dataset.collect import record
from quadmimic.dataset.courses import build_course, plan_flights
from quadmimic.dataset.settings import DatasetSettings
from quadmimic.dataset.windows import Examples, make_examples
from quadmimic.simulation.flight import fly, shadow

SECONDS = 20.0
MAX_STRAY = 5.0  # m; this much farther than it began, or on the ground, a flight has nothing more to teach


def dataset_settings(provenance: dict) -> DatasetSettings:
    """How a dataset was flown, which is how DAgger flies too."""
    if "recipe" not in provenance:
        raise QuadmimicError(
            "DAgger needs a teacher, and a dataset imported from logs has none. Set dagger_rounds = 0."
        )
    if provenance.get("teacher_was_an_object"):
        raise QuadmimicError(
            f"DAgger cannot make this dataset's teacher again: it was an object of {provenance['recipe']['teacher']}. "
            "Collect with the class or its name, or set dagger_rounds = 0."
        )
    return DatasetSettings.from_table({"fast_paths": 0.0, **provenance["recipe"]})  # older datasets have none


def student_examples(student: Model, settings: DatasetSettings, flights: int, rng: np.random.Generator) -> Examples:
    design = student.design
    assert isinstance(design, DirectDesign)
    settings = replace(settings, flights=flights, durations=(SECONDS,), duration_shares=(1.0,))
    plans = plan_flights(settings, rng)
    course = build_course(plans, settings, design.airframe)
    flown = fly(NNControl(student), course, "twin")
    teacher = load_teacher(settings.teacher, design.airframe, design.rate, design.features.limits)
    labels = shadow(teacher, course, flown)
    useful = np.logical_and.accumulate(~flown.grounded & (flown.distance < flown.distance[0] + MAX_STRAY), axis=0).sum(
        axis=0
    )
    rows = [
        record(flown.only(drone, steps), labels[:steps, :, drone], course, drone, plans[drone])
        for drone, steps in enumerate(np.maximum(useful, 1))
    ]
    return make_examples(rows, design.features, design.scales, design.rate)
