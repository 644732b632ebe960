"""Survival of every single, double and triple motor failure."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy import optimize

from quadmimic.evaluation import charts, tables
from quadmimic.evaluation.report import Section
from quadmimic.evaluation.scenario import Curves, Scores
from quadmimic.physics.airframe import GRAVITY, Airframe
from quadmimic.rl.scoring.episodes import Findings, by_policy, play, start
from quadmimic.rl.tasks.motor_failure import LATEST_FAILURE, SURVIVAL_STEPS, MotorFailure

TRIES = 5  # of each case, all of which must survive
KINDS = {1: "single", 2: "double", 3: "triple"}
CASES = [failed for count in KINDS for failed in combinations(range(8), count)]
SUMMARY = (
    "survival_single",
    "survival_double",
    "survival_triple",
    "survival_triple_balanced",
    "yaw_drift",
    "yaw_drift_triple",
)


def can_balance(airframe: Airframe, failed: tuple[int, ...]) -> bool:
    """Whether the other rotors can hold a level hover with no yaw torque, by a linear programme."""
    top = airframe.thrust_coefficient * airframe.max_rpm**2
    bounds = [(0, 0 if rotor in failed else top) for rotor in range(len(airframe.rotors))]
    hover = [airframe.mass * GRAVITY, 0, 0, 0]
    return optimize.linprog(np.zeros(len(bounds)), A_eq=airframe.allocation, b_eq=hover, bounds=bounds).success


def score(task: MotorFailure, policies: Mapping[str, Any], seed: tuple[int, ...]) -> Findings:
    scores, curves = {}, {}
    for name, policy in policies.items():
        scores[name], curves[name] = _fly(task, policy, np.random.default_rng(seed))
    by_case = tables.scores_table(
        scores, list(map(_name, CASES)), ("survived", "balanced", "yaw_drift", "largest_distance")
    )
    figure = charts.chart(curves, ("time since the failure (s)", "distance, worst of all cases (m)"))
    return Findings(scores, [
        Section("Survival", _ABOUT, [tables.scores_table(scores, ["all"], SUMMARY)], figure),
        Section("Case by case", "Balanced is 1 where the rotors left can hover with no yaw torque.", [by_case]),
    ])  # fmt: skip


def _name(failed: tuple[int, ...]) -> str:
    return "motors_" + "_".join(map(str, failed))


def _fly(task: MotorFailure, policy: Any, rng: np.random.Generator) -> tuple[Scores, Curves]:
    failing = np.repeat([[rotor in failed for failed in CASES] for rotor in range(8)], TRIES, axis=1)
    worlds = start(task, rng, failing.shape[1])._replace(failing=tuple(failing.astype(float)))
    results = play(task, by_policy(task, policy), worlds, LATEST_FAILURE + SURVIVAL_STEPS, rng)
    log = np.array(
        [(each.failed, each.world.drone.state.body_rates[2], *each.world.drone.state.position) for each in results]
    )
    ends = worlds.until_failure.astype(int) + SURVIVAL_STEPS
    survived = ~(log[:, 0] * (np.arange(len(log))[:, None] < ends)).any(axis=0)
    after = np.take_along_axis(log, (ends - SURVIVAL_STEPS + np.arange(SURVIVAL_STEPS)[:, None])[:, None], axis=0)
    distance = np.linalg.norm(after[:, 2:], axis=1)
    survived, drift, furthest = (
        each.reshape(-1, TRIES)
        for each in (survived, np.degrees(np.abs(after[:, 1]).mean(axis=0)), distance.max(axis=0))
    )
    survived, drift = survived.all(axis=1), drift.max(axis=1)

    balanced, count = (
        np.array([can_balance(task.airframe, failed) for failed in CASES]),
        np.array(list(map(len, CASES))),
    )
    scores = {
        _name(failed): {"survived": survived[i], "balanced": balanced[i]}
        | ({"yaw_drift": drift[i], "largest_distance": furthest[i].max()} if survived[i] else {})
        for i, failed in enumerate(CASES)
    }
    summary = {f"survival_{kind}": survived[count == size].mean() for size, kind in KINDS.items()}
    summary["survival_triple_balanced"] = survived[balanced & (count == 3)].mean()
    for metric, chosen in (("yaw_drift", count < 3), ("yaw_drift_triple", count == 3)):
        if (judged := chosen & balanced & survived).any():
            summary[metric] = drift[judged].max()
    times = np.arange(SURVIVAL_STEPS) / task.rate
    shown = {kind: np.repeat(survived & (count == size), TRIES) for size, kind in KINDS.items()}
    curves = {f"{kind}, survivors": (times, distance[:, its].max(axis=1)) for kind, its in shown.items() if its.any()}
    return {"all": summary, **scores}, curves


_ABOUT = (
    f"A case is survived when {TRIES} of {TRIES} flights stay within 1 m and 60° of tilt for 10 s after a failure at a "
    "random moment. Triples were never trained on. Yaw drift is the mean absolute yaw rate over those 10 s, in °/s: "
    "the worst of the survived cases in which yaw can be balanced, for singles and doubles, and for triples."
)
