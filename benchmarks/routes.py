"""What routes cost: in tilt and speed on the true drone, and in processor time.

python benchmarks/routes.py
"""

import math
import time
import timeit
from itertools import groupby

import numpy as np

from quadmimic import Limits, NNControl, Reference, Route
from quadmimic.base.recipes import shipped_names
from quadmimic.evaluation.scenario import Rig
from quadmimic.evaluation.scenarios.fleet import draw_departures
from quadmimic.physics.airframe import SHIPPED_AIRFRAMES, Airframes, load_airframe

RATE, DRAWS = 100, 2
SQUARE = np.array([[0, 0, 3], [5, 0, 3], [5, 5, 3], [0, 5, 3], [0, 0, 3]])
ROUTES = {
    "timed at 2 m/s": Route(SQUARE, times=2.5 * np.arange(5)),
    "2 m/s, 15°, 90°/s": Route(SQUARE[:3], Limits(2.0, math.radians(15), math.radians(90))),
}


def fleet():
    """`universal`, told only each airframe's file and no limits, on drones that depart from it. The air is calm."""
    airframes = sorted(map(load_airframe, shipped_names(SHIPPED_AIRFRAMES, ".toml")), key=lambda each: len(each.rotors))
    for name, route in ROUTES.items():
        motion = route.sample(np.arange(0, route.duration + 1, 1 / RATE))
        targets = np.column_stack(Reference.of_motion(motion.swapaxes(1, 2)).flat())
        targets = np.vstack([targets[[0] * 3 * RATE], targets])  # a hover first, to learn the true mass
        peaks = []
        for _, alike in groupby(airframes, lambda each: len(each.rotors)):
            drones = list(alike) * DRAWS
            batch = Airframes.of(drones)
            rig = Rig(NNControl("universal").for_airframe(batch), drones[0], RATE, "twin")
            plant = draw_departures(rig.rng(), batch).plant(batch)
            flight = rig.fly(np.repeat(targets[..., None], len(drones), axis=2), plant=plant)
            speed, rate = (np.linalg.norm(each, axis=0) for each in (flight.state.velocity, flight.state.body_rates))
            peaks.append(np.array([speed, flight.tilt, np.degrees(rate), flight.distance])[:, 3 * RATE :].max(axis=1))
        peaks = np.hstack(peaks)
        print(
            f"{name}, the worst of {peaks.shape[1]}: {{:.2f}} m/s, {{:.1f}}°, {{:.0f}}°/s, {{:.3f}} m off".format(
                *peaks.max(axis=1)
            )
        )


def timings():
    for count in (5, 5000):
        points = np.random.default_rng(0).uniform(1, 20, (count, 3))
        began = time.process_time()
        route = Route(points, Limits(speed=5))
        print(f"{count} random waypoints: {1e3 * (time.process_time() - began):.0f} ms")
    steps = np.arange(0, 100, 1 / RATE).tolist()
    seconds = min(timeit.repeat(lambda: list(map(route.at, steps)), timer=time.process_time, number=1, repeat=3))
    print(f"route.at: {1e6 * seconds / len(steps):.1f} µs")


if __name__ == "__main__":
    fleet()
    timings()
