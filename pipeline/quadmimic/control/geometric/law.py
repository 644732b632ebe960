"""The geometric law, as a chain of stages, for any multirotor, control rate and level of command.

The stages speak in accelerations, so the airframe enters only through `Knowledge` and the gains scheduled on it.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.feedforward import FeedforwardMemory, complete
from quadmimic.control.geometric.adaptation.estimator import AdaptationMemory, adapt
from quadmimic.control.geometric.allocation import allocate
from quadmimic.control.geometric.attitude import control_attitude
from quadmimic.control.geometric.correction import Corrector, Stages, correct
from quadmimic.control.geometric.estimate import EstimateMemory, estimate
from quadmimic.control.geometric.gains import Scheduler, scheduled
from quadmimic.control.geometric.governor import GovernorMemory, allowed_rate, govern
from quadmimic.control.geometric.ground import GroundMemory, sense_ground
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.control.geometric.position import control_position
from quadmimic.control.geometric.reach import check_reach
from quadmimic.control.geometric.reallocation import dead_rotors
from quadmimic.control.geometric.schedule import describe
from quadmimic.control.geometric.spinning import control_spin
from quadmimic.maths import Maths, Number
from quadmimic.maths.tracing import map_leaves
from quadmimic.paths.limits import Limits
from quadmimic.physics.airframe import AnyAirframe
from quadmimic.physics.allocation import Accelerations
from quadmimic.physics.rotations import frame
from quadmimic.physics.state import LEVELS, Command, Reference, State


class GeometricMemory(NamedTuple):
    """All zeros is the start of a flight."""

    adaptation: AdaptationMemory
    estimate: EstimateMemory
    governor: GovernorMemory | tuple[()]  # empty where there are no limits
    reference: FeedforwardMemory = FeedforwardMemory()
    ground: GroundMemory = GroundMemory()
    layers: tuple = ()  # the network's state; exports need it to come last


@dataclass(frozen=True)
class Geometric:
    knowledge: Knowledge  # from the airframe's file
    output: str  # a key of `LEVELS`
    scheduler: Scheduler
    corrector: Corrector | None = None
    limits: Limits = Limits()
    watches_rotors: bool = True  # only where it commands them; fine-tuning, which fails none, leaves it out for speed

    @classmethod
    def for_airframe(
        cls,
        airframe: AnyAirframe,
        schedule: np.ndarray,
        output: str,
        corrector: Corrector | None = None,
        limits: Limits | None = None,
    ) -> Geometric:
        check_reach(airframe)
        if not isinstance(limits, Limits | None):
            raise QuadmimicError(f"limits must be a Limits, such as Limits(speed=2.0, tilt=0.35), not {limits!r}.")
        table = np.ascontiguousarray(schedule[list(LEVELS).index(output)].T, np.float32)
        return cls(Knowledge.of(airframe), output, partial(scheduled, table), corrector, limits or Limits())

    def rest(self) -> GeometricMemory:
        hover = (0.0,) * len(self.knowledge.allocator.level_rpm)
        return GeometricMemory(
            AdaptationMemory.rest(len(hover), self.watches_rotors and self.output == "rpm"),
            EstimateMemory(hover, hover),
            () if self.limits == Limits() else GovernorMemory(),
            layers=self.corrector.rest() if self.corrector else (),
        )

    def step(
        self, xp: Maths, memory: GeometricMemory, state: State, reference: Reference, dt: Number
    ) -> tuple[Command, GeometricMemory]:
        ground, pushed, layers, governor = memory.ground, memory.estimate.pushed, memory.layers, memory.governor
        adapted, adaptation = adapt(xp, self.knowledge, self.output, memory.adaptation, ground, state, pushed, dt)
        knowledge, state, ahead = adapted.knowledge, adapted.state, adapted.ahead
        descriptors = describe(xp, knowledge, dt)
        gains, axes = self.scheduler(xp, descriptors), frame(ahead.quaternion)

        path, reference_memory = complete(xp, memory.reference, reference, dt)
        goal, max_rate = reference, allowed_rate(xp, self.limits, axes)
        if governor:
            reference, path, governor = govern(xp, self.limits, knowledge, governor, state, reference, path, pushed, dt)
        drone, estimate_memory = estimate(xp, knowledge, gains, memory.estimate, state, path, ground, dt)
        drone = drone.ahead(path, adapted.velocity_change, knowledge.delay, 1.0 - ground.contact)
        position = control_position(
            xp, knowledge, gains, drone, axes, reference.position, path, self.limits, ground.leaving
        )
        attitude = control_attitude(
            xp, knowledge, gains, drone, axes, ahead.body_rates, position, reference, path, max_rate
        )
        wanted = Accelerations(position.thrust, attitude.angular_acceleration)
        if self.corrector:
            stages = Stages(
                self.output, descriptors, gains, axes, path, drone, position, attitude, 1.0 - ground.contact
            )
            wanted, layers = correct(xp, knowledge, self.corrector, layers, stages, wanted)
        if len(knowledge.health) == 4:
            dead = dead_rotors(xp, knowledge)
            spinning = control_spin(xp, adapted, drone, dead, reference.position, path, dt)
            wanted = map_leaves(partial(xp.where, sum(dead) > 0.5), spinning, wanted)

        asked = (*attitude.closing_rates[:2], position.approach_velocity[2] + position.velocity_error[2])
        ground = sense_ground(xp, knowledge, ground, state, asked, goal, dt)
        wanted = map_leaves(lambda each: each * (1.0 - ground.idle), wanted)
        command, speeds = allocate(xp, knowledge, gains, wanted, ahead.body_rates, self.output, max_rate)
        adaptation = adaptation.commanded(tuple(speed * knowledge.speed_scale for speed in speeds))
        return command, GeometricMemory(
            adaptation, estimate_memory.commanded(speeds), governor, reference_memory, ground, layers
        )
