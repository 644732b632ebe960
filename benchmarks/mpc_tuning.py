"""Searches for the example MPC's weights, on steps and paths of its own in the twin. Paste them into `Weights`.

python -m benchmarks.mpc_tuning [--airframe cf2x] [--rate 48] [--generations 7]

The search is an evolution strategy on the weights' logarithms, from the example's, which earlier runs gave.
The cost is the steps' mean F1_strict, plus a little for the paths' errors and for far steps' settling.
No scored step, seed or path is flown.
"""

import argparse
import math
from collections import defaultdict

import numpy as np
from examples.mpc_teacher import MPC, TUNED, Weights

from quadmimic.control.catalogue import load_controller
from quadmimic.evaluation import metrics
from quadmimic.paths.signals import with_derivatives
from quadmimic.physics.airframe import Airframe, load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.simulation.flight import Course, fly, resting_at

SEED, HEIGHT = 7919, 2.0
AXES = np.array([0, 1, 0, 2, 2, 3, 3, 0, 2])
SIZES = np.array([0.13, -0.24, 0.36, 0.31, -0.17, 0.15, -0.33, 1.5, -1.0])  # m or rad
NEAR = np.abs(SIZES) < 1  # the far steps count only for their settling and for staying up
STEP_SECONDS, PID_SECONDS, PATH_SECONDS, JOINING_SECONDS = 1.25, 15.0, 2.5, 1.5
PATH_ACCELERATIONS = np.array([2.0, 5.0, 12.0, 15.0])  # m/s², about; the last two ask more than cf2x can give
UNTOLD_LAGS = np.array([0.0, 0.01, 0.0, 0.0])  # s; as much as the agile network trains with
PATH_SHARE, FAR_SHARE = 0.01, 0.02
POPULATION, FIRST_SPREAD, SHRINKING = 7, 0.4, 0.87
# These weights bear on one part of the cost, so each generation also tries those that did best on it.
JUDGED_BY = dict(height="height", climb="height", yaw="yaw", yaw_rate="yaw", bending="paths", fading="paths")  # noqa: C408


def fly_steps(controller, airframe: Airframe, rate: int, seconds: float) -> np.ndarray:
    """[steps, drones]: each step's error on its own axis; NaN after a crash."""
    drones, headings = np.arange(len(AXES)), np.linspace(-2.5, 2.5, len(AXES))
    targets = np.zeros((round(seconds * rate), 7, len(AXES)))
    targets[:, 2], targets[:, 3] = HEIGHT, headings
    targets[:, AXES, drones] += SIZES
    flown = fly(controller, Course(Plant(airframe), rate, resting_at(0.0, 0.0, HEIGHT, headings), targets), "twin")
    return np.where(flown.crashed, np.nan, flown.errors[:, AXES, drones])


def step_scores(errors: np.ndarray, size: float, rate: int) -> dict[str, float]:
    """ITSE is a sum here, so that flights of different lengths compare."""
    response = metrics.StepResponse.of(errors, size, rate)
    return {"Ts": response.settling_time, "Os": response.overshoot, "ITSE": response.itse * len(errors) / rate}


def path_course(airframe: Airframe, rate: int) -> Course:
    """Sums of sinusoids, joined from rest. As in the scores, only position and velocity are given."""
    rng, times = np.random.default_rng(SEED), np.arange(round(PATH_SECONDS * rate)) / rate
    shape = (4, 4, len(PATH_ACCELERATIONS))  # sinusoids, axes, drones
    turn_rates = math.tau * rng.uniform(0.15, 0.9, shape)
    sizes = PATH_ACCELERATIONS * np.array([[0.5], [0.5], [0.15], [0.1]]) / turn_rates**2
    angles = turn_rates * times[:, None, None, None] + rng.uniform(0, math.tau, shape)
    pose = (sizes * np.sin(angles)).sum(axis=1)
    pose[:, 2] += HEIGHT
    plant = Plant(airframe, motor_lag=airframe.motor_lag + UNTOLD_LAGS)
    return Course(plant, rate, resting_at(*pose[0]), with_derivatives(pose, rate)[:, :7])


class Trial:
    def __init__(self, airframe: Airframe, rate: int) -> None:
        self.airframe, self.rate, self.paths = airframe, rate, path_course(airframe, rate)
        errors = fly_steps(load_controller("dslpid"), load_airframe("cf2x"), 240, PID_SECONDS)
        self.baselines = [step_scores(each, size, 240) for each, size in zip(errors.T, SIZES, strict=True)]

    def measure(self, weights: Weights) -> dict[str, float]:
        controller = MPC(self.airframe, self.rate, weights)
        errors = fly_steps(controller, self.airframe, self.rate, STEP_SECONDS)
        paths, joined = fly(controller, self.paths, "twin"), round(JOINING_SECONDS * self.rate)
        if np.isnan(errors).any() or paths.crashed.any():
            return defaultdict(lambda: math.inf)
        scores = [step_scores(each, size, self.rate) for each, size in zip(errors.T, SIZES, strict=True)]
        f1 = np.array([metrics.f1(*pair, overshoot_offset=1.0) for pair in zip(scores, self.baselines, strict=True)])
        level, height, yaw = (f1[NEAR & np.isin(AXES, axes)].mean() for axes in ((0, 1), 2, 3))
        far = np.array([each["Ts"] for each in scores])[~NEAR].mean()
        tracking = PATH_SHARE * np.mean([math.log(metrics.rms(each)) for each in paths.distance[joined:].T])
        total = (2 * level + height + yaw) / 4 + FAR_SHARE * far + tracking
        return {"total": total, "level": level, "height": height, "yaw": yaw, "paths": tracking}


def search(trial: Trial, generations: int) -> Weights:
    rng, centre, tried = np.random.default_rng(SEED), TUNED, {TUNED: trial.measure(TUNED)}

    def best(cost: str) -> Weights:
        return min(tried, key=lambda each: tried[each][cost])

    for spread in FIRST_SPREAD * SHRINKING ** np.arange(generations):
        for draw in centre * rng.lognormal(0.0, spread, (POPULATION, len(centre))):
            child = Weights(*(float(f"{value:.3g}") for value in draw))
            tried[child] = trial.measure(child)
        crossed = best("total")._replace(**{name: getattr(best(cost), name) for name, cost in JUDGED_BY.items()})
        tried[crossed] = trial.measure(crossed)
        centre = best("total")
        print(", ".join(f"{name} {value:.4f}" for name, value in tried[centre].items()), centre, flush=True)
    return centre


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--airframe", default="cf2x")
    parser.add_argument("--rate", type=int, default=48)
    parser.add_argument("--generations", type=int, default=7)
    options = parser.parse_args()
    print(search(Trial(load_airframe(options.airframe), options.rate), options.generations))
