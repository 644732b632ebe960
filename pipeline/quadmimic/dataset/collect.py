"""Flying a teacher to make a dataset."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.executors import executor
from quadmimic.base.progress import progress
from quadmimic.control.catalogue import load_teacher
from quadmimic.control.foreign import AnyController, takes
from quadmimic.control.interface import Controller
from quadmimic.control.pid.controller import DSLPIDControl
from quadmimic.control.pid.smooth_teacher import SmoothTeacher
from quadmimic.control.tracking import ErrorLimits
from quadmimic.dataset.courses import FlightPlan, build_course, plan_flights
from quadmimic.dataset.settings import DatasetSettings
from quadmimic.dataset.store import Dataset, Flight, split_flights, to_paper_states
from quadmimic.maths import ARRAYS
from quadmimic.physics.airframe import Airframe, load_airframe, warn_of_assumptions
from quadmimic.physics.state import State
from quadmimic.simulation.flight import Course, FlightRecord, fly
from quadmimic.simulation.sensors import with_errors

SHARD_ROWS = 1_000_000  # flown at once by one worker, in about 600 MB
FOREIGN_SHARD_ROWS = 25_000  # a user's teacher is called drone by drone, so a wide batch saves nothing
MAX_ATTEMPTS = 12  # at one flight


def collect(
    settings: DatasetSettings,
    limits: ErrorLimits = ErrorLimits(),  # noqa: B008  (frozen)
    teacher: Any = None,
    scheduler: str | None = None,
    airframe: Airframe | None = None,
) -> Dataset:
    """Fly the teacher. A flight that crashes or loses its target is flown again with new random values.

    `teacher` and `airframe` take the place of those that the settings name.
    """
    airframe = airframe or load_airframe(settings.airframe)
    warn_of_assumptions(airframe)
    is_object = not (teacher is None or isinstance(teacher, str | Path) or inspect.isclass(teacher))
    if teacher is not None:
        kind = type(teacher) if is_object else teacher
        name = f"{kind.__module__}:{kind.__qualname__}" if inspect.isclass(kind) else str(teacher)
        settings = replace(settings, teacher=name)
    teacher = load_teacher(settings.teacher if teacher is None else teacher, airframe, settings.rate, limits)
    takes_derivatives = not isinstance(teacher, DSLPIDControl | SmoothTeacher) and takes(
        teacher.computeControlFromState, "target_acc"
    )
    if not takes_derivatives:
        settings = replace(settings, fast_paths=0.0)
    rng = np.random.default_rng(settings.seed)
    plans = plan_flights(settings, rng)
    kept: dict[int, Flight] = {}
    dropped, fly_shard = 0, partial(fly_plans, teacher=teacher, settings=settings, airframe=airframe)

    is_ours = isinstance(teacher, Controller)
    shards = partial(_shards, rows=SHARD_ROWS if is_ours else FOREIGN_SHARD_ROWS)
    workers = settings.workers if len(shards(plans)) > 1 else 1
    with executor(workers, scheduler) as pool, progress(total=len(plans), unit="flight") as bar:
        for attempt in range(MAX_ATTEMPTS):
            missing = [index for index in range(len(plans)) if index not in kept]
            if not missing or (attempt and not kept):
                break
            # A wide batch costs little more than a narrow one, so a replacement gets several tries at once.
            tries = min(8, len(plans) // len(missing)) if attempt and is_ours and settings.simulator == "twin" else 1
            queue = [(i, plans[i]._replace(seed=(*plans[i].seed, attempt, n))) for i in missing for n in range(tries)]
            results = (flight for shard in pool.map(fly_shard, shards([plan for _, plan in queue])) for flight in shard)
            for (index, _), flight in zip(queue, results, strict=True):
                if index not in kept:
                    dropped += flight is None
                    if flight is not None:
                        kept[index] = flight
                        bar.update()
    if len(kept) < len(plans):
        raise QuadmimicError(
            f"The teacher crashed or lost its target in {dropped} flights and finished only {len(kept)} of "
            f"{len(plans)}. Lower amplitudes and disturbance in the recipe, or check the teacher and the airframe."
        )
    provenance = {"recipe": settings.as_table(), "seed": settings.seed, "dropped": dropped}
    if takes_derivatives:
        provenance["teacher_hears_derivatives"] = True
    if is_object:  # its class's name does not say how it was set up
        provenance["teacher_was_an_object"] = True
    flights = [kept[index] for index in range(len(plans))]
    return Dataset(airframe, settings.rate, flights, split_flights(len(flights), rng), provenance)


def fly_plans(
    plans: Sequence[FlightPlan], teacher: AnyController, settings: DatasetSettings, airframe: Airframe
) -> list[Flight | None]:
    course = build_course(plans, settings, airframe)
    flown = fly(teacher, course, settings.simulator)
    flights = (flown.only(drone, plan.steps) for drone, plan in enumerate(plans))
    return [
        None if its.crashed[0] or its.lost[0] else record(its, its.commands[..., 0], course, drone, plans[drone])
        for drone, its in enumerate(flights)
    ]


def record(flown: FlightRecord, labels: np.ndarray, course: Course, drone: int, plan: FlightPlan) -> Flight:
    """The dataset's rows for the one flight in `flown`, which was `drone` of the course."""
    assert course.sensor_errors is not None and course.command_noise is not None
    rows = np.s_[: len(labels), :, drone]
    seen = with_errors(ARRAYS, State.of(flown.states[..., 0].T), course.sensor_errors[rows].T.astype(float))
    applied = np.clip(flown.commands[..., 0] + course.command_noise[rows], 0, flown.airframe.max_rpm)
    targets, labels, applied = (each.astype(np.float32) for each in (flown.targets[..., 0], labels, applied))
    return Flight(to_paper_states(seen, flown.rate), targets, labels, applied, " ".join(plan.families))


def _shards(plans: Sequence[FlightPlan], rows: int) -> list[Sequence[FlightPlan]]:
    count = math.ceil(len(plans) * max(plan.steps for plan in plans) / rows)
    size = math.ceil(len(plans) / count)
    return [plans[start : start + size] for start in range(0, len(plans), size)]
