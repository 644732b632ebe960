"""PPO with clipping, GAE and bootstrapped time limits. A rollout and its updates are one compiled function."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from quadmimic.architectures import keras_models
from quadmimic.base.checkpoints import checkpoints_for
from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import HDF5, check_output, digest, locking_outputs, write_output
from quadmimic.base.progress import progress
from quadmimic.maths.tensors import TENSORS, as_tensors, assign, compiled, keras, tf, values_of
from quadmimic.rl.policy import policy_file
from quadmimic.rl.task import Task
from quadmimic.training.fit import cosine_schedule
from quadmimic.training.settings import Reinforcement

MAX_ROLLOUT = 4_000_000  # steps
CHECKPOINTS = 20
TRUNCATION_CHANCE = 0.001  # a step. Without it all episodes would be in phase, and a rollout would see one part.


def sized(task: Task, settings: Reinforcement) -> Reinforcement:
    names = ("iterations", "environments", "horizon", "gae_lambda")
    settings = replace(settings, **{name: getattr(settings, name) or getattr(task.sizes, name) for name in names})
    if settings.environments % settings.minibatches:
        raise QuadmimicError(
            f"minibatches ({settings.minibatches}) must divide environments ({settings.environments})."
        )
    if settings.environments * settings.horizon > MAX_ROLLOUT:
        raise QuadmimicError(f"environments × horizon must be at most {MAX_ROLLOUT:,}.")
    return settings


class Learner:
    def __init__(self, task: Task, settings: Reinforcement) -> None:
        self.task, self.settings = task, sized(task, settings)
        keras.utils.set_random_seed(settings.seed)
        self.actor, self.critic = self._network(task.actions, 0.01), self._network(1, 1.0)
        self._weights = [*self.actor.trainable_variables, *self.critic.trainable_variables]
        self._optimizer = keras.optimizers.Adam(clipnorm=1.0)
        self._optimizer.build(self._weights)
        self.variables = [*self._weights, *self._optimizer.variables]
        self._iterate, self._worlds = compiled(self._iteration), None

    def iterate(self, iteration: int) -> dict[str, float]:
        """One rollout and its updates. Returns the mean of each reward term."""
        settings = self.settings
        seed, progress = np.array([settings.seed, iteration], np.int32), np.float32(iteration / settings.iterations)
        if self._worlds is None:
            draws = np.random.default_rng(seed).random((self.task.draws, settings.environments), np.float32)
            self._worlds = self._reset(draws, progress)
        rate = np.float32(cosine_schedule(settings.learning_rate, iteration, settings.iterations))
        self._worlds, rewards = self._iterate(self._worlds, seed, progress, rate)
        return {name: float(value) for name, value in rewards.items()}

    def policy(self) -> bytes:
        """The actor without its noise, with the tanh that makes its output an action."""
        model = self._network(self.task.actions, 1.0, "tanh")
        model.set_weights(self.actor.get_weights())
        return keras_models.to_bytes(model)

    def _network(self, outputs: int, last_gain: float, activation: str = "linear") -> Any:
        layers = [(units, "tanh", 1.0) for units in self.task.sizes.hidden] + [(outputs, activation, last_gain)]
        dense = [
            keras.layers.Dense(
                units, function, kernel_initializer=keras.initializers.Orthogonal(gain), name=f"dense_{index}"
            )
            for index, (units, function, gain) in enumerate(layers)
        ]
        return keras.Sequential([keras.Input((self.task.observations,), name="observation"), *dense], name="policy")

    def _reset(self, draws: Any, progress: Any) -> Any:
        return as_tensors(self.task.reset(TENSORS, tf.unstack(draws), progress), self.settings.environments)

    def _observe(self, worlds: Any) -> Any:
        return tf.stack(self.task.observe(TENSORS, worlds), axis=1)

    def _iteration(self, worlds: Any, seed: Any, progress: Any, learning_rate: Any) -> tuple[Any, dict]:
        first, last = self.task.sizes.exploration
        action_std = first * (last / first) ** progress
        worlds, record = self._rollout(worlds, seed, progress, action_std)
        advantages, returns = self._advantages(record)

        def minibatches(values: Any) -> Any:
            """By environment, which needs no shuffle, as they are independent."""
            by_environment = tf.transpose(values, [1, 0, *range(2, len(values.shape))])
            return tf.reshape(by_environment, [self.settings.minibatches, -1, *values.shape[2:]])

        batches = [
            minibatches(each)
            for each in (record["observation"], record["action"], record["neg_log_prob"], advantages, returns)
        ]
        self._optimizer.learning_rate.assign(learning_rate)

        def update(number: Any) -> Any:
            self._update([each[number % self.settings.minibatches] for each in batches], action_std)
            return number + 1

        TENSORS.repeat(self.settings.epochs * self.settings.minibatches, update, tf.constant(0))
        return worlds, {name: tf.reduce_mean(values) for name, values in record["rewards"].items()}

    def _rollout(self, worlds: Any, seed: Any, progress: Any, action_std: Any) -> tuple[Any, dict]:
        task, count, horizon = self.task, self.settings.environments, self.settings.horizon
        seeds = tf.unstack(tf.random.split(seed, 4))
        randomness = (
            tf.random.stateless_normal((horizon, count, task.actions), seeds[0]),
            tf.random.stateless_normal((horizon, max(1, task.noises), count), seeds[1]),
            tf.cast(tf.random.stateless_uniform((horizon, count), seeds[3]) < TRUNCATION_CHANCE, tf.float32),
        )
        # One fresh episode for each environment: a second ending within a rollout is rare, and starts it again.
        fresh = self._reset(tf.random.stateless_uniform((task.draws, count), seeds[2]), progress)

        def advance(worlds: Any, exploration: Any, noise: Any, cut: Any) -> tuple[Any, dict]:
            observation = self._observe(worlds)
            action = self.actor(observation) + action_std * exploration
            result = task.step(TENSORS, worlds, tuple(tf.unstack(tf.tanh(action), axis=1)), tf.unstack(noise))
            after, rewards, failed, out_of_time = as_tensors(result, count)
            ended = tf.maximum(failed, tf.maximum(out_of_time, cut))
            row = {
                "observation": observation, "action": action, "neg_log_prob": tf.reduce_sum(exploration**2, axis=1) / 2,
                "next": self._observe(after), "rewards": rewards, "failed": failed, "ended": ended,
            }  # fmt: skip
            return tf.nest.map_structure(lambda new, old: tf.where(ended > 0, new, old), fresh, after), row

        template = advance(worlds, *(each[0] for each in randomness))[1]  # for its shapes; XLA drops the work

        def body(carried: tuple) -> tuple:
            step, worlds, logs = carried
            worlds, row = advance(worlds, *(each[step] for each in randomness))
            return (step + 1, worlds, tf.nest.map_structure(lambda log, value: log.write(step, value), logs, row))

        logs = tf.nest.map_structure(
            lambda each: tf.TensorArray(tf.float32, horizon, element_shape=each.shape), template
        )
        _, worlds, logs = TENSORS.repeat(horizon, body, (tf.constant(0), worlds, logs))
        return worlds, tf.nest.map_structure(lambda log: log.stack(), logs)

    def _advantages(self, record: dict) -> tuple[Any, Any]:
        discount = self.task.sizes.discount
        values, next_values = (
            tf.reshape(self.critic(tf.reshape(record[name], [-1, self.task.observations])), record["ended"].shape)
            for name in ("observation", "next")
        )
        # Values are mean rewards, so about 1 in size. Only a failure cuts them off: a time limit does not.
        rewards = (1 - discount) * tf.add_n(list(record["rewards"].values()))
        td_errors = rewards + discount * (1 - record["failed"]) * next_values - values
        carried = discount * self.settings.gae_lambda * (1 - record["ended"])
        advantages = tf.scan(
            lambda later, now: now[0] + now[1] * later, (td_errors, carried), tf.zeros_like(values[0]), reverse=True
        )
        advantages = tf.reshape(advantages, values.shape)
        return (advantages - tf.reduce_mean(advantages)) / (tf.math.reduce_std(advantages) + 1e-8), advantages + values

    def _update(self, batch: list, action_std: Any) -> None:
        observation, action, old_neg_log_prob, advantage, returns = batch
        clip = self.settings.clip
        with tf.GradientTape() as tape:
            neg_log_prob = tf.reduce_sum(tf.square((action - self.actor(observation)) / action_std), axis=1) / 2
            ratio = tf.exp(tf.minimum(old_neg_log_prob - neg_log_prob, 2.0))
            objective = tf.minimum(ratio * advantage, tf.clip_by_value(ratio, 1 - clip, 1 + clip) * advantage)
            loss = tf.reduce_mean(tf.square(self.critic(observation)[:, 0] - returns) - objective)
        self._optimizer.apply(tape.gradient(loss, self._weights))


@locking_outputs()
def train(task: Task, settings: Reinforcement, out: str | Path) -> list[float]:
    """Write a policy, and return each iteration's mean reward. The same call after a kill carries on."""
    check_output(out, suffixes=HDF5)
    settings = sized(task, settings)
    with checkpoints_for(Path(out), digest(task.name, settings.as_table())) as checkpoints:
        learner = Learner(task, settings)
        history: list[dict[str, float]] = []
        if stored := checkpoints.load("progress"):
            history, values = stored
            assign(learner.variables, values)
        remaining = range(len(history), settings.iterations)
        bar = progress(remaining, unit="iteration", total=settings.iterations, initial=len(history))
        for iteration in bar:
            history.append({name: round(value, 5) for name, value in learner.iterate(iteration).items()})
            if not math.isfinite(total := sum(history[-1].values())):
                raise QuadmimicError("PPO diverged. Lower the learning rate in the recipe's [rl].")
            bar.set_postfix(reward=f"{total:.3f}", refresh=False)
            if len(history) % math.ceil(settings.iterations / CHECKPOINTS) == 0:
                checkpoints.save("progress", history, values_of(learner.variables))
        rewards = {name: [entry[name] for entry in history] for name in history[0]}
        record = {"recipe": settings.as_table(), "rewards": rewards}
        write_output(out, policy_file(learner.policy(), task, record))
    return [sum(entry.values()) for entry in history]
