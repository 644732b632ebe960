"""A scenario of your own: a steady side wind that starts after a second."""

import numpy as np

from quadmimic import evaluate
from quadmimic.evaluation.scenario import Outcome, Scenario, score_cases


def gust(rig):
    targets = rig.hold(seconds=4, x=0, y=0, z=1, yaw=0)  # [steps, 7, drones]
    pushes = np.zeros((len(targets), 6, 1))
    pushes[rig.rate :, 0] = 0.03  # N along x
    flights = rig.fly(targets, pushes=pushes)
    scores = score_cases(flights, ["x"], lambda drone: {"peak_error": flights.distance[:, drone].max()})
    return Outcome(scores, curves={"distance": (flights.times, flights.distance[:, 0])})


scenario = Scenario("gust", "Gust", "0.03 N from the side.", gust, ["peak_error"], headline=("x", "peak_error"))
frame = evaluate("robust", [scenario], workers=1)
print(frame.query("metric == 'peak_error'").to_string(index=False))
