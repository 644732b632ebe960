"""Judging an imitation by how it flies validation cases in the twin. The lowest loss is not the best flier."""

import math
from functools import lru_cache

import numpy as np

from quadmimic.control.dslpid_control import DSLPIDControl
from quadmimic.control.model import Model
from quadmimic.control.nn_control import NNControl
from quadmimic.evaluation import metrics
from quadmimic.evaluation.scenario import Baselines, Rig, Scores, mean_of
from quadmimic.evaluation.scenarios import steps
from quadmimic.physics.airframe import MIN_PHYSICS_RATE, Airframe
from quadmimic.simulation.flight import AXES, resting_at
from quadmimic.simulation.randomisation import upset_starts

VALIDATION_SEED = (1, 2, 3)  # a stream that the published scores do not use
FAR_TARGETS, FAR_DISTANCE, FAR_SECONDS = 24, 12.0, 16.0
EFFORT_WEIGHT = 0.1  # on Q over DSLPID's, enough to refuse chatter
ARRIVED = 0.2  # m


def flight_scores(model: Model) -> dict[str, float]:
    """`flight_score` is lower for a better flier, and infinite for one that fails a step."""
    design = model.design
    rig = Rig(NNControl(model), design.airframe, design.rate, "twin", VALIDATION_SEED)
    baseline = _baseline(design.airframe)
    scores = steps.with_f1(steps.sweep.run(rig).scores, Baselines({}, baseline))
    if "F1_strict" not in scores["mean"]:
        return {"flight_score": math.inf}
    f1, effort = scores["mean"]["F1_strict"], scores["mean"]["Q"]
    worst, failures = max(scores[axis]["F1_strict"] for axis in AXES), _far_failures(rig)
    chatter = metrics.ratio(effort, mean_of(list(baseline.values())).get("Q", math.nan)) - 1
    total = (f1 + worst) / 2 + EFFORT_WEIGHT * chatter + failures
    return {
        "flight_score": total if math.isfinite(total) else math.inf,
        "F1_strict": f1,
        "Q": effort,
        "far_failures": failures,
    }


@lru_cache(maxsize=4)
def _baseline(airframe: Airframe) -> Scores:
    return steps.sweep.run(Rig(DSLPIDControl(airframe), airframe, MIN_PHYSICS_RATE, "twin", VALIDATION_SEED)).scores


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
