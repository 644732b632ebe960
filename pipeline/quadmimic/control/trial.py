"""Short trial flights of a law in the twin, to find out whether it flies before a user relies on it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from quadmimic.control.law import Law, rest_for
from quadmimic.maths import ARRAYS, FLOATS, Maths, length, subtract
from quadmimic.maths.compiled import Compiled
from quadmimic.physics import twin
from quadmimic.physics.airframe import AnyAirframe
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import up_axis
from quadmimic.physics.state import Command, Reference, State

SECONDS = 5.0
SLOWEST = 0.25  # s; nothing flies with a longer period
GOAL, NEAR = Reference((0.2, -0.2, 0.1), 0.2), 0.1  # m
UPRIGHT = 0.8  # the cosine of the tilt


class Step(NamedTuple):
    state: State
    target: Reference
    memory: Any  # before the step
    command: Command


def fly(
    law: Law,
    plant: Plant,
    output: str,
    targets: Iterable[Reference],
    dt: float,
    latency: float = 0.0,
    drones: int | None = None,
) -> Iterator[Step]:
    """From rest at the origin, with no floor: on floats, or on arrays of `drones`. Commands act `latency` s late."""
    rate_loop = (plant.rate_loop or RateLoop.for_airframe(plant.airframe)) if output == "rates" else None
    plant, rate, late = replace(plant, floor=False, rate_loop=rate_loop), 1 / dt, latency / dt

    def advance(xp: Maths, drone: twin.Drone, last: Command, command: Command, _: float) -> twin.Drone:
        for held, periods in ((last, late), (command, 1 - late)):
            drone = twin.step(xp, plant, drone, held, rate, periods=periods) if periods else drone
        return drone

    xp, start, memory = FLOATS, State(), law.rest()
    if drones:
        xp, start, memory = ARRAYS, State.of(np.tile(start.flat(), (drones, 1)).T), rest_for(law, drones)
    world, drone, last = Compiled(advance), twin.launch(plant, start), None
    for target in targets:
        command, after = law.step(xp, memory, drone.state, target, dt)
        yield Step(drone.state, target, memory, command)
        nests = (drone, last or command, command)
        drone, memory, last = world.at(drones, nests, dt)(*nests), after, command


def flies_at(law: Law, airframe: AnyAirframe, output: str, dt: float) -> bool:
    """Whether it makes a small move with this period, and ends upright near the target."""
    if dt > SLOWEST:
        return False
    with np.errstate(all="ignore"):
        *_, end = fly(law, Plant(airframe), output, [GOAL] * round(SECONDS / dt + 1), dt, drones=np.size(airframe.mass))
        distance = length(ARRAYS, subtract(GOAL.position, end.state.position))
        return bool(np.all((distance < NEAR) & (up_axis(end.state.quaternion)[2] > UPRIGHT)))
