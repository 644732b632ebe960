"""How well `identify` does.

python benchmarks/identification.py real NANOBENCH/*.csv   thrust's R² on flights that it was not fitted to
python benchmarks/identification.py simulated [SEED ...]   the truth against what is stated, and a hover on each result
"""

import sys
import tempfile
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from quadmimic import GeometricControl, NNControl
from quadmimic.control.conventions import Conventions
from quadmimic.identification.from_logs import assumed_motors, identify_logs
from quadmimic.identification.motion import motions_of
from quadmimic.identification.thrust import fit_thrust
from quadmimic.logs.cleaning import Purpose, read_flights
from quadmimic.paths import load_trajectory
from quadmimic.physics.airframe import GRAVITY, load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import frame, spin, to_body
from quadmimic.simulation.flight import Course, fly, resting_at

FLEET = (
    "cf2x", "cf2p", "crazyflie21", "crazyflie_brushless", "hummingbird", "arpl_racer", "x500", "firefly", "f550",
    "octocopter",
)  # fmt: skip

RATE, SECONDS, GROUND_SECONDS = 100, 30, 10
NOISE = np.repeat([0.002, 0.003, 0.02, 0.02], 3)  # m, rad, m/s and rad/s; the controller sees it too
IDLE = 0.1  # of the top speed


def held_out_scores(paths):
    """For each way to leave two flights out: R² as predicted, and once each flight's own mean is taken as known."""
    cf2x = load_airframe("cf2x")
    flights = read_flights(paths, Purpose(cf2x, teaching=False), None, lambda line: None)
    scores = {}
    for pair in combinations(range(len(flights)), 2):
        fitted, left_out = ([each for i, each in enumerate(flights) if (i in pair) == out] for out in (False, True))
        thrust = fit_thrust(motions_of(fitted), assumed_motors(fitted, cf2x)[0], is_throttle=True)
        names = ", ".join(each[0].name for each in left_out)
        scores[names] = [thrust.r_squared(motions_of(left_out), own_levels) for own_levels in (False, True)]
    return pd.DataFrame(scores, index=["R²", "at their own levels"]).T


def drawn_truth(base, rng):
    """Hidden from `identify`, which is given the base."""
    lag = rng.uniform(0.015, 0.08)
    return replace(
        base,
        mass=base.mass * min(rng.uniform(0.8, 1.3), 0.7 * (base.max_rpm / base.hover_rpm) ** 2),
        inertia=tuple(np.multiply(base.inertia, rng.uniform(0.7, 1.4) * rng.uniform(0.9, 1.1, 3)).tolist()),
        motor_lag=lag,
        falling_lag=2 * lag * (base.falling_lag > 0),
        linear_drag=(*[rng.uniform(0.1, 0.5)] * 2, rng.uniform(0.1, 0.3)),
    )


def write_damaged_log(truth, rng, folder, throttles):
    """Steps under a geometric controller, with noise, dropouts, spikes and time on the ground. Gives its column map.

    With `throttles` it has motors from 0 to 1 and a biased accelerometer; otherwise rpm and no accelerometer.
    """
    targets = load_trajectory("staggered_steps", RATE, SECONDS, int(rng.integers(1000)))[..., None]
    targets[:, 2] += 2 - targets[0, 2]
    errors = rng.normal(0, NOISE[:, None], (len(targets), 12, 1))
    course = Course(Plant(truth), RATE, resting_at(*targets[0, :4]), targets, sensor_errors=errors)
    flown = fly(GeometricControl(truth), course, "twin")
    assert not flown.crashed.any()
    true = flown.state._make(tuple(x[:, 0] for x in part) for part in flown.state)
    lifted = np.gradient(true.velocity, 1 / RATE, axis=1) + np.c_[[0, 0, GRAVITY]]
    force = np.array(to_body(frame(true.quaternion), tuple(lifted)))
    motors = np.clip(flown.commands[..., 0].T, 0, truth.max_rpm)
    place, turn, speed, rate = errors[..., 0].T.reshape(4, 3, -1)
    seen = (true.position + place, spin(true.quaternion, turn, 1.0), true.velocity + speed, true.body_rates + rate)
    air = np.vstack([*seen, force, motors])

    resting = np.r_[
        resting_at(*targets[0, :2, 0], 0, targets[0, 3, 0])[:, 0], 0, 0, GRAVITY, [IDLE * truth.max_rpm] * len(motors)
    ]
    ground = np.tile(resting[:, None], RATE * GROUND_SECONDS)
    ground[np.r_[:3, 7:13]] += rng.normal(0, NOISE[np.r_[:3, 6:12], None], (9, ground.shape[1]))
    values = np.hstack([ground, air])
    values[13:16] += rng.normal(0, 0.1, (3, 1)) + rng.normal(0, 0.3, values[13:16].shape)
    values[16:] /= truth.max_rpm if throttles else 1
    for channel, size in ((0, 9999), (9, 50), (10, 30), (12, -30), (15, 160), (15, -160), (16, 0)):
        values[channel, rng.integers(values.shape[1])] = size

    names = [
        *["x", "y", "z", "qx", "qy", "qz", "qw", "vx", "vy", "vz", "p", "q", "r", "ax", "ay", "az"],
        *(f"rpm_{rotor}" for rotor in range(len(motors))),
    ]
    table = pd.DataFrame(values.T, columns=names).assign(t=np.arange(values.shape[1]) / RATE)
    lost = rng.random(len(table)) < 0.01
    for start in rng.integers(len(table), size=4):
        lost[start : start + rng.integers(5, 50)] = True
    table[~lost].to_csv(folder / "log.csv", index=False)
    extra = 'motor_unit = "fraction"\naccelerometer = ["ax", "ay", "az"]' * throttles
    (folder / "map.toml").write_text(f'extends = "quadmimic"\n{extra}')
    return folder / "map.toml"


def compared(truth, found, throttles):
    """Each error, and the uncertainty that the file states for it."""

    def hover(airframe):  # in the log's unit
        if not throttles or airframe is truth:
            return airframe.hover_rpm / (truth.max_rpm if throttles else 1)
        idle, slope, bend = airframe.thrust_curve
        return max(np.roots([bend, slope, idle - 1]))

    agility = truth.agility * truth.hover_rpm / (found.agility * found.hover_rpm) - 1
    return {
        "thrust": ((hover(found) / hover(truth)) ** 2 - 1, found.uncertainty.thrust),
        "lag": (truth.motor_lag - found.motor_lag, found.uncertainty.motor_lag),
        **{
            axis: (error, found.uncertainty.torque)
            for axis, error in zip(("roll", "pitch", "yaw"), agility, strict=True)
        },
        "drag": (truth.linear_drag[0] / max(found.linear_drag[0], 1e-3) - 1, found.uncertainty.drag),
    }


class OnTheTrueDrone:
    """`universal`, given only the identified file. Its throttles turn the true drone's rotors."""

    def __init__(self, truth, found, throttles):
        conventions = Conventions(motor_unit="throttle" if throttles else "rpm")
        self.controller, self.scale = NNControl(airframe=found, conventions=conventions), truth.max_rpm**throttles

    def reset(self):
        self.controller.reset()

    def computeControlFromState(self, *arguments, **options):
        command, *errors = self.controller.computeControlFromState(*arguments, **options)
        return self.scale * command, *errors


def hold(truth, found, throttles, rng):
    """The mean distance over the last 2 of 8 s, after a move of 0.5 m and 0.3 rad, in PyBullet and with noise."""
    targets = np.tile(np.c_[[0.4, -0.3, 2, 0.3, 0, 0, 0]], (8 * RATE, 1, 1))
    errors = rng.normal(0, NOISE[:, None], (len(targets), 12, 1))
    course = Course(Plant(truth), RATE, resting_at(0, 0, 2, 0), targets, sensor_errors=errors)
    return fly(OnTheTrueDrone(truth, found, throttles), course).distance[-2 * RATE :].mean()


def simulated(seed, fleet=FLEET):
    """A row for each airframe and quantity."""
    rows = []
    for name in fleet:
        number = FLEET.index(name)
        rng = np.random.default_rng([seed, number])
        truth, throttles = drawn_truth(load_airframe(name), rng), bool((number + seed) % 2)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            column_map = write_damaged_log(truth, rng, folder, throttles)
            (folder / "found.toml").write_text(identify_logs([folder / "log.csv"], name, column_map).toml())
            found = load_airframe(folder / "found.toml")
        held = {"hold": (hold(truth, found, throttles, rng), 0.01)}
        rows += [
            (seed, name, quantity, abs(error), stated)
            for quantity, (error, stated) in (compared(truth, found, throttles) | held).items()
        ]
    table = pd.DataFrame(rows, columns=["seed", "airframe", "quantity", "error", "stated"])
    return table.assign(within=table.error <= table.stated)


if __name__ == "__main__":
    if sys.argv[1:2] == ["real"]:
        scores = held_out_scores(sys.argv[2:])
        print(scores.round(2).to_string(), scores.agg(["min", "median"]).round(2), sep="\n\n")
    elif sys.argv[1:2] == ["simulated"]:
        table = pd.concat([simulated(int(seed)) for seed in sys.argv[2:] or [0]])
        summary = {"error": ["median", "max"], "stated": "median", "within": ["sum", "count"]}
        print(table.groupby("quantity", sort=False).agg(summary).round(4), table[~table.within], sep="\n\n")
    else:
        sys.exit(__doc__)
