"""Judging an imitation by how it flies validation cases in the twin. The lowest loss is not the best flier."""

import math
from functools import lru_cache

import numpy as np

from quadmimic.control.neural.controller import NNControl
from quadmimic.control.neural.model import DirectDesign, Model
from quadmimic.control.pid.controller import DSLPIDControl
from quadmimic.dataset.courses import fast_targets
from quadmimic.evaluation.scenario import Baselines, Rig, Scores, mean_of
from quadmimic.evaluation.scenarios import steps
from quadmimic.physics.airframe import MIN_PHYSICS_RATE, Airframe, load_airframe
from quadmimic.simulation.flight import AXES, resting_at
from quadmimic.simulation.randomisation import upset_starts

VALIDATION_SEED = (1, 2, 3)  # a stream that the published scores do not use
FAR_TARGETS, FAR_DISTANCE, FAR_SECONDS = 24, 12.0, 16.0
ARRIVED = 0.2  # m
PATHS, PATH_SECONDS = 12, 8.0
PATH_UNIT, PATH_LOST = 0.01, 1.0  # m: an error that leaves the score as it is, and the most that one path counts for
EFFORT_POWER, PATH_POWER = 0.25, 0.5  # the first is enough to refuse chatter


def flight_scores(model: Model) -> dict[str, float]:
    """`flight_score` is lower for a better flier, and infinite for one that fails a step.

    It is a product, so that a tenth more of any one factor costs the same among the students of any teacher.
    """
    design = model.design
    rig = Rig(NNControl(model), design.airframe, design.rate, "twin", VALIDATION_SEED)
    baseline = _baseline(design.airframe)
    stepped = steps.with_f1(steps.sweep.run(rig).scores, Baselines({}, baseline))
    if "F1_strict" not in stepped["mean"]:
        return {"flight_score": math.inf}
    f1, effort = stepped["mean"]["F1_strict"], stepped["mean"]["Q"]
    scores = {"F1_strict": f1, "Q": effort, "far_failures": _far_failures(rig)}
    total = (f1 + max(stepped[axis]["F1_strict"] for axis in AXES)) / 2 * (1 + scores["far_failures"])
    total *= (effort / mean_of(list(baseline.values()))["Q"]) ** EFFORT_POWER
    if isinstance(design, DirectDesign) and design.features.derivatives:
        scores["path_error"] = _path_error(rig)
        total *= (scores["path_error"] / PATH_UNIT) ** PATH_POWER
    return {"flight_score": total if math.isfinite(total) else math.inf, **scores}


@lru_cache(maxsize=4)
def _baseline(airframe: Airframe) -> Scores:
    """DSLPID's scores. Where it cannot fly the airframe, which says nothing of a student, those on its own drone."""
    for drone in (airframe, load_airframe("cf2x")):
        scores = steps.sweep.run(Rig(DSLPIDControl(drone), drone, MIN_PHYSICS_RATE, "twin", VALIDATION_SEED)).scores
        if all("Q" in case for case in scores.values()):
            break
    return scores


def _path_error(rig: Rig) -> float:
    """The geometric mean of the RMSE on fast paths, so that each counts alike. Half of each is for catching up."""
    rng, count = rig.rng(), round(PATH_SECONDS * rig.rate)
    flights = rig.fly(np.stack([fast_targets(rng, count, rig.rate, rig.airframe) for _ in range(PATHS)], axis=-1))
    errors = np.sqrt(np.square(flights.distance[count // 2 :]).mean(axis=0))
    return float(np.exp(np.log(np.where(flights.crashed, PATH_LOST, np.minimum(errors, PATH_LOST))).mean()))


def _far_failures(rig: Rig) -> float:
    """The share of far targets, in every direction and at every heading, that are not reached."""
    rng = rig.rng()
    directions = upset_starts(rng, FAR_TARGETS, max_speed=1.0)[7:10]
    directions[:, :6] = np.hstack([np.eye(3), -np.eye(3)])
    x, y, z = FAR_DISTANCE * directions / np.linalg.norm(directions, axis=0)
    height = 1 + np.maximum(0, -z)
    targets = rig.hold(FAR_SECONDS, x, y, height + z, rng.uniform(-math.pi, math.pi, FAR_TARGETS))
    flights = rig.fly(targets, resting_at(0.0, 0.0, height, 0.0))
    return float(np.mean(flights.crashed | ~(flights.distance[-1] < ARRIVED)))
