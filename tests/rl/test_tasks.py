import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from quadmimic import QuadmimicError
from quadmimic.maths import FLOATS
from quadmimic.rl.policy import SHIPPED_POLICIES, load_policy
from quadmimic.rl.scoring import evaluate_policy
from quadmimic.rl.scoring.motor_failure import CASES, can_balance
from quadmimic.rl.tasks import TASKS


def scores(name, **options):
    frame, _ = evaluate_policy(TASKS[name], **options)
    return frame.set_index(["controller", "case", "metric"]).value.to_dict()


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_each_task_is_a_gymnasium_environment_that_its_policy_finishes(task):
    environment, policy = gymnasium.make(task.environment_id, render_mode=None), load_policy(task)
    check_env(environment.unwrapped, skip_render_check=True)
    observation, _ = environment.reset(seed=3)
    terminated = truncated = False
    while not (terminated or truncated):
        observation, _, terminated, truncated, _ = environment.step(policy(observation))
    assert truncated and not terminated


def test_the_curriculum_fails_none_then_one_then_at_most_two_motors():
    task = TASKS["motor-failure"]
    draws = np.random.default_rng(0).random((1000, task.draws)).tolist()
    failing = {progress: {task.reset(FLOATS, each, progress).failing for each in draws} for progress in (0, 0.1, 0.9)}
    assert [len(each) for each in failing.values()] == [1, 8, 8 + 28]
    assert sum(can_balance(task.airframe, case) for case in CASES if len(case) == 3) == 40


def test_the_rate_policy_beats_the_tuned_pid():
    score = scores("rate")
    assert score["ppo", "all", "rise_ms"] <= 38.7
    assert score["ppo", "all", "settling_ms"] <= 78
    assert score["ppo", "all", "overshoot"] <= 10
    assert score["ppo", "all", "MAE"] < score["pid", "all", "MAE"]


def test_every_take_off_settles(tmp_path):
    score = scores("takeoff", out=tmp_path)
    assert score["ppo", "all", "success"] == 1
    assert "Learning curves" in (tmp_path / "report.html").read_text()
    pytest.importorskip("mujoco")
    assert score["ppo", "mujoco", "success"] == 1


def test_the_octocopter_survives():
    score = scores("motor-failure")
    assert score["ppo", "all", "survival_single"] == score["ppo", "all", "survival_double"] == 1
    assert score["ppo", "all", "survival_triple_balanced"] >= 0.9
    assert score["ppo", "all", "yaw_drift"] <= 13


def test_another_tasks_policy_is_refused():
    with pytest.raises(QuadmimicError, match="for takeoff, not for rate"):
        load_policy(TASKS["rate"], SHIPPED_POLICIES / "takeoff.h5")
