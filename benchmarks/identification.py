"""How well identified thrust predicts flights that it was not fitted to.

python benchmarks/identification.py NANOBENCH/*.csv
"""

import sys
from itertools import combinations

import numpy as np

from quadmimic.dataset.logs.cleaning import read_flights
from quadmimic.physics.airframe import load_airframe
from quadmimic.training.identification import fit_thrust, motions_of, thrust_r_squared

logs = [stretches[0] for stretches in read_flights(sys.argv[1:], load_airframe("cf2x"), None, lambda line: None)]
motions, scores = motions_of(logs), []
for held_out in combinations(range(len(logs)), 2):
    thrust = fit_thrust([each for index, each in enumerate(motions) if index not in held_out], logs[0].in_pwm)
    scores.append(thrust_r_squared(thrust, [motions[index] for index in held_out]))
print(
    f"R² along body z over {len(scores)} splits: median {np.median(scores):.3f}, {min(scores):.3f} to {max(scores):.3f}"
)
