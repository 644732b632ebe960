"""How well `identify` does.

python benchmarks/identification.py real NANOBENCH/*.csv   thrust's R² on flights that it was not fitted to
"""

import sys
from itertools import combinations

import pandas as pd

from quadmimic.dataset.logs.cleaning import Purpose, read_flights
from quadmimic.physics.airframe import load_airframe
from quadmimic.training.identification import assumed_motors
from quadmimic.training.identification.motion import motions_of
from quadmimic.training.identification.thrust import fit_thrust


def held_out_scores(paths):
    """For each way to leave two flights out: R² as predicted, and once each flight's own mean is taken as known."""
    cf2x = load_airframe("cf2x")
    flights = read_flights(paths, Purpose(cf2x, teaching=False), None, lambda line: None)
    scores = {}
    for pair in combinations(range(len(flights)), 2):
        fitted, left_out = ([each for i, each in enumerate(flights) if (i in pair) == out] for out in (False, True))
        thrust = fit_thrust(motions_of(fitted), assumed_motors(fitted, cf2x), is_throttle=True)
        names = ", ".join(each[0].name for each in left_out)
        scores[names] = [thrust.r_squared(motions_of(left_out), own_levels) for own_levels in (False, True)]
    return pd.DataFrame(scores, index=["R²", "at their own levels"]).T


if __name__ == "__main__":
    scores = held_out_scores(sys.argv[2:])
    print(scores.round(2).to_string(), scores.agg(["min", "median"]).round(2), sep="\n\n")
