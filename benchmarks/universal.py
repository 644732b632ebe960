"""`universal` beside `geometric` on random airframes, and with an airframe file that is wrong.

python benchmarks/universal.py [random wrong] [--controllers universal geometric] [--count 1000] [--seed 0]
"""

import argparse
import math
from dataclasses import replace

import numpy as np

from quadmimic import QuadmimicError
from quadmimic.base.recipes import shipped_names
from quadmimic.control.catalogue import load_controller
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.control.geometric.reach import check_reach
from quadmimic.evaluation import metrics
from quadmimic.evaluation.scenario import Rig
from quadmimic.evaluation.scenarios import fleet, robustness
from quadmimic.physics.airframe import GRAVITY, SHIPPED_AIRFRAMES, Airframe, Airframes, load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.simulation.flight import resting_at
from quadmimic.simulation.random_airframes import log_uniform

GROUP = 25  # airframes that share a number of rotors and a rate, and so one batch
FACTORS = (0.25, 0.33, 0.5, 0.67, 0.8, 1.25, 1.5, 2.0, 3.0, 4.0)


def random_airframe(rng, rotors):
    """Rings, with or without coaxial pairs, stretched, turned and jittered. One that cannot hover is drawn again."""
    while True:
        mass, lift = log_uniform(rng, (0.02, 25), ()), log_uniform(rng, (1.3, 12), ())
        arm = 0.045 * (mass / 0.03) ** 0.38 * log_uniform(rng, (0.7, 1.4), ())
        coaxial = rotors >= 6 and rotors % 2 == 0 and rng.random() < 0.3
        places = np.arange(rotors) // 2 * 2 if coaxial else np.arange(rotors)
        bearings = math.tau * (places + rng.random() + rng.uniform(-0.08, 0.08, rotors)[places]) / rotors
        positions = arm * np.column_stack([np.cos(bearings), np.sin(bearings)]) * rng.uniform(0.8, 1.2, 2)
        roll, pitch = mass * arm**2 * rng.uniform(0.12, 0.45) * rng.uniform(0.8, 1.2, 2)
        twist = arm * log_uniform(rng, (0.03, 0.4), ())
        thrust = lift * mass * GRAVITY / rotors / 1e4**2
        lag = rng.choice([log_uniform(rng, (0.005, 0.2), ()), rng.uniform(0, 0.2)])
        try:
            return Airframe(
                float(mass), (roll, pitch, (roll + pitch) * rng.uniform(0.7, 1)), positions.tolist(),
                [(-1) ** rotor for rotor in range(rotors)], thrust, thrust * twist, 1e4,
                motor_lag=float(lag), falling_lag=float(min(0.3, lag * log_uniform(rng, (1, 4), ()))),
                body_radius=1.3 * arm, body_height=0.4 * arm,
            )  # fmt: skip
        except QuadmimicError:
            continue


def is_accepted(airframe):
    try:
        check_reach(airframe)
    except QuadmimicError:
        return False
    return True


def random(name, options):
    """The fleet's hold, with its hidden departures. A refusal counts as not held."""
    rng, errors = np.random.default_rng([77, options.seed]), []
    for _ in range(options.count // GROUP):
        rotors = rng.choice([4, 6, 8, rng.integers(4, 17)], p=[0.35, 0.15, 0.15, 0.35])
        rate = round(float(log_uniform(rng, (25, 1000), ())))
        airframes = [each for each in (random_airframe(rng, rotors) for _ in range(GROUP)) if is_accepted(each)]
        rig = Rig(load_controller(name, output=options.output), airframes[0], rate, options.simulator)
        flown = fleet.fly_tasks(rig, airframes, np.full(len(airframes), "hold"), rng)
        errors += [*flown, *[math.nan] * (GROUP - len(airframes))]
        for index in np.flatnonzero(~(flown < robustness.HELD)):
            its = Knowledge.of(airframes[index])
            print(
                f"  not held ({flown[index]:.3g} m): {rotors} rotors at {rate} Hz, lift {its.allocator.lift:.2f}, "
                f"lags {its.rising_lag:.2f} {its.falling_lag:.2f} s, authority {np.round(its.allocator.authority, 1)}"
            )
    held = int(np.sum(np.array(errors) < robustness.HELD))
    low, high = metrics.wilson_interval(held, len(errors))
    print(
        f"{name}: held {held} of {len(errors)} ({low:.1%} to {high:.1%}), refused {np.isnan(errors).sum()}, "
        f"median {1000 * np.nanmedian(errors):.1f} mm"
    )


def wrong(name, options):
    """The envelope's move at 100 Hz, without noise, on the shipped quadrotors that state a lag."""
    quadrotors = [
        each for each in map(load_airframe, shipped_names(SHIPPED_AIRFRAMES, ".toml")) if len(each.rotors) == 4
    ]
    airframes = [each for each in quadrotors if each.motor_lag]
    batch, factors = Airframes.of(airframes * len(FACTORS)), np.repeat(FACTORS, len(airframes))
    rig = Rig(load_controller(name).for_airframe(batch), airframes[0], 100, options.simulator)
    print(f"{name}: airframes held, of {len(airframes)}, when the truth is the file's times {FACTORS}")
    for what, change in {
        "mass": {"mass_factor": factors},
        "inertia": {"inertia_factor": (factors,) * 3},
        "lag": {"motor_lag": factors * batch.motor_lag},
    }.items():
        targets = rig.hold(robustness.SECONDS, *np.outer(robustness.MOVE, np.ones_like(factors)))
        flights = rig.fly(targets, resting_at(0 * factors, 0.0, 2.0, 0.0), replace(Plant(batch), **change))
        held = ~flights.crashed & (flights.distance[-200:].mean(axis=0) < robustness.HELD)
        print(f"  {what:<8}", *held.reshape(len(FACTORS), -1).sum(axis=1))


parser = argparse.ArgumentParser()
parser.add_argument("parts", nargs="*", default=["random", "wrong"])
parser.add_argument("--controllers", nargs="+", default=["universal", "geometric"])
parser.add_argument("--count", type=int, default=1000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--output", default="rpm")
parser.add_argument("--simulator", default="pybullet")
options = parser.parse_args()
for part in options.parts:
    for name in options.controllers:
        {"random": random, "wrong": wrong}[part](name, options)
