"""`universal` beside `geometric` on random airframes, with a wrong airframe file, and where nothing has failed.

python benchmarks/universal.py [random wrong false_alarms] [--layout] [--controllers universal geometric] [--count 1000]
"""

import argparse
import math
from collections import Counter
from dataclasses import replace

import numpy as np

from quadmimic import QuadmimicError
from quadmimic.control.catalogue import load_controller
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.control.geometric.reach import check_reach
from quadmimic.evaluation import metrics
from quadmimic.evaluation.scenario import Rig
from quadmimic.evaluation.scenarios import adaptation, fleet, robustness, swarms
from quadmimic.evaluation.scenarios.swarms import Swarm, Trial
from quadmimic.physics.airframe import GRAVITY, Airframe, Airframes
from quadmimic.physics.plant import Plant
from quadmimic.simulation.disturbances import pulses
from quadmimic.simulation.flight import resting_at
from quadmimic.simulation.random_airframes import log_uniform

GROUP = 25  # airframes that share a number of rotors and a rate, and so one batch
FACTORS = (0.25, 0.33, 0.5, 0.67, 0.8, 1.25, 1.5, 2.0, 3.0, 4.0)
EVENTS, EVENT_SECONDS, EVENT_TIME = ("field", "gusts", "payload_drop", "landing"), 14.0, 4.0
GUST, GUST_SECONDS, GUST_GAP = 0.3, 0.4, 1.0  # of the weight on each level axis; s each, and s apart on average
GUST_TORQUE, PAYLOAD = 0.15, 0.3  # of the authority; and of the weight, as far as the thrust allows
LANDING = ((3.0, 6.0, 8.0, 9.5), (1.0, -0.1, -0.1, 1.0))  # s, and the target's height in m
GREATEST_TILT, GREATEST_YAW_ERROR = 45.0, 0.5  # degrees, and rad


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
        flown = fleet.fly_tasks(Swarm(rig, [Trial(each, "hold") for each in airframes], rng), options.layout)["error"]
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
    airframes = [each for each in swarms.shipped_fleet() if len(each.rotors) == 4 and each.motor_lag]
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


def fly_events(swarm):
    """1 for each drone whose status raises an alarm, and for each sign of harm. Nothing is wrong with any drone."""
    rig, rng, airframes, times = swarm.rig, swarm.rng, swarm.airframes, swarm.rig.times(EVENT_SECONDS)
    draws, targets = fleet.draw_departures(rng, airframes), swarm.hover(EVENT_SECONDS, LANDING[1][0])
    plant, events = robustness.in_the_field(rng, airframes, draws, len(times), rig.rate)
    pushes, ends = np.array(events["pushes"]), round(2 * EVENT_TIME * rig.rate)
    for drone, (airframe, event, _) in enumerate(swarm.trials):
        # A drone that runs out of thrust falls with no alarm, so the events stay within what it can spare.
        weight, spare = airframe.mass * GRAVITY, fleet.HEAVIEST * airframe.thrust_to_weight - draws.mass_factor[drone]
        if event == "gusts":
            torques = GUST_TORQUE * np.multiply(airframe.authority, airframe.inertia)[:2]
            for channel, size in zip((0, 1, 3, 4), (GUST * weight, GUST * weight, *torques), strict=True):
                gusts = pulses(rng, ends, rig.rate, GUST_SECONDS, GUST_GAP)
                pushes[:ends, channel, drone] += min(1.0, spare) * size * gusts
        elif event == "payload_drop":
            pushes[times < EVENT_TIME, 2, drone] -= min(PAYLOAD, spare) * weight
        elif event == "landing":
            targets[:, 2, drone] = np.interp(times, *LANDING)
    flights = swarm.fly(targets, plant=plant, status_steps=1, **events | {"pushes": pushes})
    symptoms = {
        "crashed": flights.crashed,
        "off target": ~(swarms.end_distance(flights) < 2 * robustness.HELD),
        "tilted": flights.tilt.max(axis=0) > GREATEST_TILT,
        "lost heading": np.abs(flights.errors[times > EVENT_TIME, 3]).max(axis=0) > GREATEST_YAW_ERROR,
    }
    upset, (_, health, miswired) = np.any(list(symptoms.values()), axis=0), flights.findings
    is_flying = ~flights.crashed | (np.arange(len(times))[:, None] < flights.crash_step)
    alarms = {
        "named a dead rotor": ((health.min(axis=1) < adaptation.DEAD) & is_flying).any(axis=0),
        "said miswired": (miswired & is_flying).any(axis=0),
    }
    return alarms | {"harmed after an alarm": upset & alarms["named a dead rotor"], "upset": upset, **symptoms}


def false_alarms(name, options):
    """The fleet with its departures, through the field's estimator: alone, in gusts, dropping a payload, or landing."""
    airframes = [swarms.on_its_foot(each) for each in swarms.shipped_fleet()]
    trials = [
        Trial(airframes[index // len(EVENTS) % len(airframes)], EVENTS[index % len(EVENTS)])
        for index in range(options.count)
    ]
    controller = load_controller(name, output=options.output)
    rig = Rig(controller, airframes[0], swarms.RATE, options.simulator, seed=(78, options.seed))
    symptoms = swarms.fly_trials(rig, trials, fly_events)
    print(f"{name}: of {len(trials)} flights,", ", ".join(f"{its.sum():.0f} {key}" for key, its in symptoms.items()))
    for key in ("named a dead rotor", "said miswired", "upset"):
        cases = Counter((trials[index].airframe.name, trials[index].case) for index in np.flatnonzero(symptoms[key]))
        for (airframe, event), count in cases.items():
            print(f"  {key}: {airframe}, {event}: {count}")


parser = argparse.ArgumentParser()
parser.add_argument("parts", nargs="*", default=["random", "wrong"])
parser.add_argument("--controllers", nargs="+", default=["universal", "geometric"])
parser.add_argument("--count", type=int, default=1000)
parser.add_argument("--layout", action="store_true", help="tell `random` only each airframe's layout")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--output", default="rpm")
parser.add_argument("--simulator", default="pybullet")
options = parser.parse_args()
for part in options.parts:
    for name in options.controllers:
        {"random": random, "wrong": wrong, "false_alarms": false_alarms}[part](name, options)
