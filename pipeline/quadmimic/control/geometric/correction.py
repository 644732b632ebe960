"""Stage 5, correction: a network adds to the thrust (m/s²) and the angular acceleration (rad/s², body).

After Johannink and others, "Residual Reinforcement Learning for Robot Control" (2019). Each stage lists in its own
`INPUTS` what the network sees of it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from quadmimic.control.feedforward import PathDerivatives
from quadmimic.control.geometric import allocation, attitude, estimate, position, reference
from quadmimic.control.geometric.attitude import AttitudeDemand
from quadmimic.control.geometric.estimate import Estimate
from quadmimic.control.geometric.gains import Gains
from quadmimic.control.geometric.inputs import ACCELERATION, ANGLE, Input
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.control.geometric.position import ForceDemand
from quadmimic.control.geometric.schedule import Descriptors
from quadmimic.control.neural import network
from quadmimic.maths import Maths, Number, Vector, add, scale
from quadmimic.physics.allocation import Accelerations
from quadmimic.physics.rotations import Frame, to_body

AUTHORITY_SHARE = 0.5  # the most of an axis's authority that an output of 1 stands for


def _descriptor(name: str) -> Input:
    return Input(name, lambda xp, s: getattr(s.descriptors, name), is_context=True)


INPUTS = (
    *(each for stage in (reference, estimate, position, attitude, allocation) for each in stage.INPUTS),
    *map(_descriptor, Descriptors._fields),
    Input("one", lambda xp, s: 1.0, is_context=True),  # its weights are the gates' biases
)
SIGNAL_NAMES = tuple(name for each in INPUTS if not each.is_context for name in each.names)
CONTEXT_NAMES = tuple(name for each in INPUTS if each.is_context for name in each.names)
INPUT_NAMES = (*SIGNAL_NAMES, *CONTEXT_NAMES)  # of a new network


class Stages(NamedTuple):
    """What the stages before the correction worked out in this step."""

    output: str  # the level of command
    descriptors: Descriptors
    gains: Gains
    axes: Frame  # the body's, in the world
    path: PathDerivatives
    estimate: Estimate
    position: ForceDemand
    attitude: AttitudeDemand
    free: Number = 1.0  # 0 while something holds the drone, when the network sees no error

    def in_body(self, vector: Vector, factor: Number) -> Vector:
        """A world vector in the body frame, times `factor`."""
        return scale(to_body(self.axes, vector), factor)


class Corrector(NamedTuple):
    """A network, and the inputs that it was made with. Leaving a newer input out is giving it zero weights."""

    layers: Sequence[network.Layer]
    input_names: tuple[str, ...] = INPUT_NAMES

    def rest(self) -> tuple:
        return network.rest_state(self.layers)


def correct(
    xp: Maths, knowledge: Knowledge, corrector: Corrector, memory: tuple, stages: Stages, wanted: Accelerations
) -> tuple[Accelerations, tuple]:
    """`memory` is the state of each of the network's layers."""
    inputs, rows = network_inputs(xp, stages), xp.rows
    row = rows.stack([inputs[name] for name in corrector.input_names])
    outputs, memory = network.run(rows, corrector.layers, row, memory)
    thrust, roll, pitch, yaw = rows.unstack(outputs)
    x, y, z = output_units(stages.gains.stiffness, knowledge.allocator.authority)
    angular = add(wanted.angular, (x * roll, y * pitch, z * yaw))
    return Accelerations(wanted.thrust + ACCELERATION * thrust, angular), memory


def network_inputs(xp: Maths, stages: Stages) -> dict[str, Number]:
    return {
        name: value if each.is_context else value * stages.free
        for each in INPUTS
        for name, value in each.values(xp, stages).items()
    }


def output_units(stiffness: Vector, authority: Vector) -> tuple[Number, ...]:
    """What an output of 1 adds, in rad/s²: as much as an error of `ANGLE` asks for, or as a weak axis can give."""
    pairs = zip(stiffness, authority, strict=True)
    return tuple(1.0 / (1.0 / (ANGLE * stiff) + 1.0 / (AUTHORITY_SHARE * most)) for stiff, most in pairs)
