"""Our PPO beside its rivals, in one run. `speed` and `sac` need `pip install stable-baselines3`.

python benchmarks/reinforcement.py speed       steps a second, and time to a return, on take-off
python benchmarks/reinforcement.py sac         SAC's rows of the rate task's tables
python benchmarks/reinforcement.py failures    `universal` and `geometric` on the motor-failure task
"""

import sys
import time

import gymnasium
import numpy as np

from quadmimic import GeometricControl, NNControl, Reference
from quadmimic.evaluation import tables
from quadmimic.physics.state import State
from quadmimic.rl.policy import load_policy
from quadmimic.rl.scoring import SCORING_STREAM, motor_failure, rate
from quadmimic.rl.scoring.episodes import by_policy, play, start
from quadmimic.rl.tasks import TASKS
from quadmimic.rl.tasks.motor_failure import MotorFailure
from quadmimic.rl.tasks.takeoff import HOVER_PHASE
from quadmimic.training.settings import Reinforcement

GOAL = 0.95  # of the shipped policy's return
PATIENCE = 20  # times our own time, after which the peer is stopped
SAC_STEPS = 100_000


def stable_baselines():
    """Its PPO, SAC and `make_vec_env`, on one thread."""
    import torch
    from stable_baselines3 import PPO, SAC
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)
    return PPO, SAC, make_vec_env


def mean_return(task, policy):
    rng = np.random.default_rng(5)
    alive, total = 1.0, 0.0
    for result in play(task, by_policy(task, policy), start(task, rng, 50), 300, rng):
        total, alive = (total + alive * np.nan_to_num(sum(result.rewards.values())), alive * (1 - result.failed))
    return float(np.mean(total))


def greedy(model):
    return lambda observation: model.predict(np.nan_to_num(observation), deterministic=True)[0]


def speed():
    from quadmimic.rl.ppo import Learner

    PPO, _, make_vec_env = stable_baselines()
    task = TASKS["takeoff"]
    goal, ours = GOAL * mean_return(task, load_policy(task)), 0.0
    began = time.perf_counter()
    learner = Learner(task, Reinforcement())
    settings, laps = learner.settings, []
    for iteration in range(settings.iterations):
        learner.iterate(iteration)
        laps.append(time.perf_counter() - began)
        if iteration % 20 == 19 and mean_return(task, lambda x: np.tanh(learner.actor(np.float32(x)))) >= goal:
            break
        began = time.perf_counter()
    ours, rollout = sum(laps), settings.environments * settings.horizon
    our_speed = rollout / np.median(laps)
    print(f"ours: {our_speed:,.0f} steps/s; a return of {goal:.0f} after {ours:.1f} s, compiling included")

    twin = PPO(
        "MlpPolicy", make_vec_env(task.environment_id, settings.environments), n_steps=settings.horizon,
        batch_size=rollout // settings.minibatches, n_epochs=settings.epochs,
        policy_kwargs={"net_arch": list(task.sizes.hidden)},
    )  # fmt: skip
    began = time.perf_counter()
    twin.learn(50 * rollout)
    their_speed = 50 * rollout / (time.perf_counter() - began)
    print(f"SB3, same network, batch and epochs: {their_speed:,.0f} steps/s; ours is {our_speed / their_speed:.1f} ×")

    environment = gymnasium.make(task.environment_id, progress=0.0)
    default, theirs, best = PPO("MlpPolicy", environment, seed=0), 0.0, -np.inf
    while theirs < PATIENCE * ours and best < goal:
        environment.unwrapped.progress = 0.0 if theirs < HOVER_PHASE * PATIENCE * ours else 0.99  # the same curriculum
        began = time.perf_counter()
        default.learn(10_240, reset_num_timesteps=False)
        theirs += time.perf_counter() - began
        best = max(best, mean_return(task, greedy(default)))
    print(f"SB3's defaults: a best return of {best:.0f} after {theirs:.0f} s, {theirs / ours:.1f} × our time")


def sac():
    _, SAC, make_vec_env = stable_baselines()
    task, began = TASKS["rate"], time.perf_counter()
    environments = make_vec_env(task.environment_id, 4, seed=0, env_kwargs={"progress": 0.5})
    model = SAC(
        "MlpPolicy", environments, gamma=task.sizes.discount, policy_kwargs={"net_arch": [64, 64]}, seed=0
    ).learn(SAC_STEPS)
    print(f"SAC trained for {SAC_STEPS:,} steps in {time.perf_counter() - began:.0f} s")
    scores, _ = rate.score(task, {"ppo": load_policy(task), "sac": greedy(model)}, (*SCORING_STREAM, 0))
    print(tables.scores_table(scores, (*rate.AXES, "all"), list(scores["ppo"]["all"])))


class FailureByState(MotorFailure):
    """The same task, seen as a controller sees it. The PPO policy also sees the thrust and torque that are missing."""

    def observe(self, xp, world):
        return world.drone.state.flat()


def as_policy(task, controller):
    def act(states):
        state = State(*np.split(states, [3, 7, 10], axis=1))
        rpm = np.asarray(controller.step(state, Reference(position=(0, 0, 0)), 1 / task.rate))
        return np.clip(rpm / task.airframe.hover_rpm - 1, -1, 1)

    return act


def failures():
    task, seed = FailureByState(), (*SCORING_STREAM, 0)
    controllers = {"universal": NNControl(airframe=task.airframe), "geometric": GeometricControl(task.airframe)}
    scores, _ = motor_failure.score(MotorFailure(), {"ppo": load_policy(task)}, seed)
    scores |= motor_failure.score(
        task, {name: as_policy(task, each) for name, each in controllers.items()}, seed
    ).scores
    print(tables.scores_table(scores, ["all"], motor_failure.SUMMARY))


PARTS = {part.__name__: part for part in (speed, sac, failures)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
