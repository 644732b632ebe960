"""Take-offs in the twin and, where it is installed, in MuJoCo."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from quadmimic.evaluation import charts, metrics, tables
from quadmimic.evaluation.report import Section
from quadmimic.physics.state import State
from quadmimic.rl.scoring.episodes import Actor, Findings, by_policy, play, start
from quadmimic.rl.tasks.takeoff import EPISODE_STEPS, GOAL, Takeoff

EPISODES = 200
BAND, DEADLINE = 0.02, 3.0  # m and s


def score(task: Takeoff, policies: Mapping[str, Any], seed: tuple[int, ...]) -> Findings:
    scores: dict[str, Any] = {}
    curves: dict[str, Any] = {}
    for name, policy in policies.items():
        rng, actor = np.random.default_rng(seed), by_policy(task, policy)
        worlds = start(task, rng, EPISODES)
        flown = {
            "all": np.array([each.world.drone.state.position for each in play(task, actor, worlds, EPISODE_STEPS, rng)])
        }
        if find_spec("mujoco"):
            flown["mujoco"] = _in_mujoco(task, actor, worlds)
        scores[name] = {case: _measure(positions, task.rate) for case, positions in flown.items()}
        times = np.arange(1, EPISODE_STEPS + 1) / task.rate
        for case, positions in flown.items():
            curves[f"{name} in {case.replace('all', 'the twin')}"] = {
                "height, first episode": (times, positions[:, 2, 0]),
                "distance, worst of all episodes": (times, _distances(positions).max(axis=1)),
            }
    table = tables.scores_table(scores, list(flown), ("success", "settling_ms", "slowest_ms", "final_error"))
    return Findings(scores, [Section("Take-off", _ABOUT, [table], charts.chart(curves, ("time (s)", "m")))])


def _distances(positions: np.ndarray) -> np.ndarray:
    return np.linalg.norm(positions - np.array(GOAL)[:, None], axis=1)


def _measure(positions: np.ndarray, rate: int) -> dict[str, float]:
    distances = _distances(positions)
    seconds = np.array([metrics.settling_time(each, BAND, rate)[0] for each in distances.T]) + 1 / rate
    low, high = metrics.wilson_interval(int(np.sum(seconds <= DEADLINE)), len(seconds))
    return {
        "success": np.mean(seconds <= DEADLINE), "success_low": low, "success_high": high,
        "settling_ms": 1000 * seconds.mean(), "slowest_ms": 1000 * seconds.max(), "final_error": distances[-1].max(),
    }  # fmt: skip


def _in_mujoco(task: Takeoff, actor: Actor, worlds: Any) -> np.ndarray:
    from quadmimic.simulation.mujoco_world import MujocoWorld

    simulator, positions = MujocoWorld(task.airframe, task.rate, np.array(worlds.drone.state.flat())), []
    for _ in range(EPISODE_STEPS):
        seen: State = simulator.state
        simulator.step(task.rpm(tuple(actor(worlds._replace(drone=worlds.drone._replace(state=seen))).T)))
        positions.append(simulator.state.position)
    return np.array(positions)


_ABOUT = (
    f"{EPISODES} take-offs from up to 0.25 m aside and 0.3 rad turned. A success is within 2 cm of the point 1 m up, "
    "from 3 s on. The case all is the twin; mujoco is the same policy and starts, on a model made from the airframe."
)
