import numpy as np
from numpy.testing import assert_allclose

from quadmimic.maths.tensors import tf
from quadmimic.rl.policy import load_policy
from quadmimic.rl.ppo import Learner, train
from quadmimic.rl.tasks import TASKS
from quadmimic.training.settings import Reinforcement


def test_a_time_limit_keeps_the_next_value_and_a_failure_does_not():
    task = TASKS["takeoff"]
    learner, discount = Learner(task, Reinforcement(gae_lambda=1.0)), task.sizes.discount
    learner.critic = lambda seen: seen[:, :1]
    zeros = tf.zeros((2, 3))
    record = {  # of three episodes, one goes on, one runs out of time and one fails
        "observation": tf.zeros((2, 3, 12)),
        "next": tf.constant([[[0.0], [5], [5]], [[7], [7], [7]]]) * tf.ones(12),
        "rewards": {"none": zeros},
        "failed": tf.constant([[0.0, 0, 1], [0, 0, 0]]),
        "ended": tf.constant([[0.0, 1, 1], [0, 0, 0]]),
    }
    assert_allclose(learner._advantages(record)[1][0], [7 * discount**2, 5 * discount, 0], rtol=1e-5)


def test_ppo_learns(tmp_path):
    curve = train(TASKS["rate"], Reinforcement(iterations=60, environments=64), tmp_path / "rate.h5")
    assert np.mean(curve[-10:]) > 0.5 * np.mean(curve[:10])  # rewards are costs
    assert load_policy(TASKS["rate"], tmp_path)([0.5, 0, 0, 0, 0, 0]) @ TASKS["rate"].airframe.mixer[:, 1] > 0
