"""Whether a law can fly at a rate that it was not made for, found by flying it."""

import numpy as np

from quadmimic.control.law import Law, rest_for
from quadmimic.maths import ARRAYS, length, subtract
from quadmimic.maths.compiled import Compiled
from quadmimic.physics import twin
from quadmimic.physics.airframe import AnyAirframe
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import up_axis
from quadmimic.physics.state import Reference, State

SECONDS, SLOWEST = 5.0, 0.25  # s; nothing flies with longer periods
GOAL, NEAR = Reference((0.2, -0.2, 0.1), 0.2), 0.1  # m
UPRIGHT = 0.8  # cosine of the lean


def flies_at(law: Law, airframe: AnyAirframe, output: str, dt: float) -> bool:
    """It must make a small move in the twin, and end near the target, upright."""
    if dt > SLOWEST:
        return False
    drones = np.size(airframe.mass)
    plant = Plant(airframe, floor=False, rate_loop=RateLoop.for_airframe(airframe) if output == "rates" else None)
    drone, memory = twin.launch(plant, State.of(np.tile(State().flat(), (drones, 1)).T)), rest_for(law, drones)
    advance = Compiled(lambda xp, drone, command, _: twin.step(xp, plant, drone, command, 1 / dt))
    with np.errstate(all="ignore"):
        for _ in range(round(SECONDS / dt)):
            command, memory = law.step(ARRAYS, memory, drone.state, GOAL, dt)
            drone = advance.at(drones, (drone, command), dt)(drone, command)
        distance = length(ARRAYS, subtract(GOAL.position, drone.state.position))
        return bool(np.all((distance < NEAR) & (up_axis(drone.state.quaternion)[2] > UPRIGHT)))
