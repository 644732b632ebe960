"""The geometric law, as a chain of stages, for any multirotor, control rate and level of command.

The stages speak in accelerations, so the airframe enters only through `Knowledge` and the gains scheduled on it.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from quadmimic.control.feedforward import FeedforwardMemory, complete
from quadmimic.control.geometric.allocation import allocate
from quadmimic.control.geometric.attitude import control_attitude
from quadmimic.control.geometric.correction import Corrector, Stages, correct
from quadmimic.control.geometric.estimate import EstimateMemory, estimate
from quadmimic.control.geometric.gains import Scheduler, scheduled
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.control.geometric.position import control_position
from quadmimic.control.geometric.reach import check_reach
from quadmimic.control.geometric.schedule import describe
from quadmimic.maths import Maths, Number
from quadmimic.physics.airframe import AnyAirframe
from quadmimic.physics.allocation import Accelerations
from quadmimic.physics.rotations import frame
from quadmimic.physics.state import LEVELS, Command, Reference, State


class GeometricMemory(NamedTuple):
    """All zeros is the start of a flight."""

    estimate: EstimateMemory
    reference: FeedforwardMemory = FeedforwardMemory()
    layers: tuple = ()  # the network's state; exports need it to come last


@dataclass(frozen=True)
class Geometric:
    knowledge: Knowledge  # from the airframe's file
    output: str  # a key of `LEVELS`
    scheduler: Scheduler
    corrector: Corrector | None = None

    @classmethod
    def for_airframe(
        cls, airframe: AnyAirframe, schedule: np.ndarray, output: str, corrector: Corrector | None = None
    ) -> Geometric:
        check_reach(airframe)
        table = schedule[list(LEVELS).index(output)].tolist()
        return cls(Knowledge.of(airframe), output, partial(scheduled, table), corrector)

    def rest(self) -> GeometricMemory:
        hover = (0.0,) * len(self.knowledge.allocator.level_rpm)
        return GeometricMemory(EstimateMemory(hover, hover), layers=self.corrector.rest() if self.corrector else ())

    def step(
        self, xp: Maths, memory: GeometricMemory, state: State, reference: Reference, dt: Number
    ) -> tuple[Command, GeometricMemory]:
        return self.step_with(xp, self.knowledge, memory, state, reference, dt)

    def step_with(
        self, xp: Maths, knowledge: Knowledge, memory: GeometricMemory, state: State, reference: Reference, dt: Number
    ) -> tuple[Command, GeometricMemory]:
        """One step with this knowledge of the drone, which may differ from the last step's."""
        descriptors = describe(xp, knowledge, dt)
        gains, axes, layers = self.scheduler(xp, descriptors), frame(state.quaternion), memory.layers

        path, reference_memory = complete(xp, memory.reference, reference, dt)
        drone, estimate_memory = estimate(xp, knowledge, gains, memory.estimate, state, path, gains.stiffness, dt)
        position = control_position(xp, knowledge, gains, drone, axes, reference.position, path)
        attitude = control_attitude(xp, knowledge, gains, drone, axes, state.body_rates, position, reference, path)
        wanted = Accelerations(position.thrust, attitude.angular_acceleration)
        if self.corrector:
            stages = Stages(self.output, descriptors, gains, axes, path, drone, position, attitude)
            wanted, layers = correct(xp, knowledge, self.corrector, layers, stages, wanted)
        command, speeds = allocate(xp, knowledge, gains, wanted, state.body_rates, self.output)
        return command, GeometricMemory(estimate_memory.commanded(speeds), reference_memory, layers)
