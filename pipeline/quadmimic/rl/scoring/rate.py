"""The rate task's two tables, on the true rates, beside a PID tuned on the same plant."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from scipy import optimize

from quadmimic.evaluation import charts, tables
from quadmimic.evaluation.metrics import StepResponse
from quadmimic.evaluation.report import Section
from quadmimic.evaluation.scenario import Curves, Scores, mean_of
from quadmimic.maths.tracing import map_leaves
from quadmimic.physics.rotations import DEGREE
from quadmimic.rl.scoring.episodes import Actor, Findings, by_policy, play, start
from quadmimic.rl.tasks.rate import HOLD, WAIT, Rate

AXES = ("roll", "pitch", "yaw")
EPISODES = 100
BAND = 0.1  # the paper's
SMALLEST_STEP = 10 * DEGREE  # below it, the band is no wider than the gyro's bias and noise
TUNING_HOLD, TUNING_EPISODES, SETTLED_STEPS = 250, 12, 50


def pid(task: Rate, gains: np.ndarray) -> Actor:
    """`gains` is [3, 3, ...]: P, I and D, by axis. The integral stands still while a motor is at its limit."""
    integral: Any = 0.0

    def act(world: Any) -> np.ndarray:
        nonlocal integral
        error = np.array(world.error)
        effort = gains[0] * error + gains[1] * integral + gains[2] * np.array(world.error_change) * task.rate
        action = task.airframe.mixer[:, 1:] @ effort
        integral = integral + error / task.rate * (np.abs(action).max(axis=0) < 1)
        return action.clip(-1, 1).T

    return act


@cache
def tuned_gains(task: Rate) -> np.ndarray:
    """By differential evolution on the mean absolute error, with every candidate flying at once."""
    episodes = start(task, np.random.default_rng(0), TUNING_EPISODES)._replace(
        hold=np.full(TUNING_EPISODES, TUNING_HOLD)
    )

    def cost(logs: np.ndarray) -> np.ndarray:
        worlds = map_leaves(lambda values: np.tile(values, logs.shape[1]), episodes)
        gains = np.repeat(10**logs, TUNING_EPISODES, axis=1).reshape(3, 3, -1)
        errors = np.abs(_errors(task, pid(task, gains), worlds, TUNING_HOLD, np.random.default_rng(1))[:TUNING_HOLD])
        # The end of a short hold stands for the rest of the real one.
        total = errors.sum(axis=0) + (HOLD - TUNING_HOLD) * errors[-SETTLED_STEPS:].mean(axis=0)
        return total.reshape(3, -1, TUNING_EPISODES).mean(axis=(0, 2))

    bounds = [(-1, 2)] * 3 + [(-2, 2.5)] * 3 + [(-3.5, 0)] * 3
    best = optimize.differential_evolution(
        cost, bounds, popsize=8, maxiter=40, tol=0, seed=0, vectorized=True, updating="deferred", polish=False
    )
    return (10**best.x).reshape(3, 3, 1)


def score(task: Rate, policies: Mapping[str, Any], seed: tuple[int, ...]) -> Findings:
    actors = {name: by_policy(task, policy) for name, policy in policies.items()} | {
        "pid": pid(task, tuned_gains(task))
    }
    scores, curves = {}, {}
    for name, actor in actors.items():
        rng = np.random.default_rng(seed)
        worlds = start(task, rng, EPISODES)
        scores[name], curves[name] = _measure(_errors(task, actor, worlds, HOLD, rng), np.array(worlds.goal), task.rate)
    cases = (*AXES, "all")
    steps = tables.scores_table(scores, cases, ("rise_ms", "settling_ms", "overshoot", "steady_state_error"))
    figure = charts.chart(curves, ("time (ms)", "rate (°/s)"), baselines={"pid"})
    return Findings(scores, [
        Section("Step response", _STEPS, [steps], figure),
        Section("Tracking error", _TRACKING, [tables.scores_table(scores, cases, ("MAE", "MSE"))]),
    ])  # fmt: skip


def _errors(task: Rate, actor: Actor, worlds: Any, hold: int, rng: np.random.Generator) -> np.ndarray:
    """[steps, 3, episodes]: the target less the true rate, from the moment of the step."""
    rates = np.array([each.world.rates for each in play(task, actor, worlds, WAIT + 2 * hold - 1, rng)])[WAIT - 1 :]
    return np.array(worlds.goal) * (np.arange(2 * hold) < hold)[:, None, None] - rates


def _measure(errors: np.ndarray, goals: np.ndarray, rate: int) -> tuple[Scores, Curves]:
    scores, curves = {}, {}
    for axis, name in enumerate(AXES):
        rows = []
        for episode in np.flatnonzero(np.abs(goals[axis]) > SMALLEST_STEP):
            for half, step in zip(
                np.split(errors[:, axis, episode], 2), goals[axis, episode] * np.array([1, -1]), strict=True
            ):
                response = StepResponse.of(half, step, rate, BAND)
                rows.append({
                    "rise_ms": 1000 * response.rise_time,
                    "settling_ms": 1000 * response.settling_time,
                    "overshoot": response.overshoot,
                    "steady_state_error": 100 * abs(half[-HOLD // 4 :].mean() / step),
                })  # fmt: skip
        degrees = errors[:, axis] / DEGREE
        scores[name] = {**mean_of(rows), "MAE": np.abs(degrees).mean(), "MSE": np.square(degrees).mean()}
        curves[name] = (np.arange(200) * 1000 / rate, goals[axis, 0] / DEGREE - degrees[:200, 0])
    return scores | {"all": mean_of(list(scores.values()))}, curves


_STEPS = (
    f"{EPISODES} episodes step all three axes to N(0, 100 °/s) for 2 s and back. Rise is from 10% to 90%, settling is "
    "into ±10%, and overshoot and steady-state error are in per cent, over the steps above 10 °/s. The plant is "
    "partly assumed, so any comparison with the paper's figures is loose."
)
_TRACKING = "In °/s and (°/s)², over the whole of the same episodes."
