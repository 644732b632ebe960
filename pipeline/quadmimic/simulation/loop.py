"""The closed loop, over `Maths`: flying and fine-tuning both go round it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from quadmimic.control.law import Law
from quadmimic.maths import Maths, Number, scale, subtract
from quadmimic.physics.plant import Push
from quadmimic.physics.state import Command, Reference, State
from quadmimic.simulation.sensors import with_errors


class Moment(NamedTuple):
    """What the drones are asked, and what happens to them, over one control step."""

    reference: Reference
    dt: Number  # s
    sensor_errors: Any = None  # [12]: position, attitude, velocity and rates
    position_age: Number = None  # s
    command_noise: Any = None  # [rotors], rpm
    push: Push | None = None

    def measure(self, xp: Maths, state: State) -> State:
        """The state as the sensors report it. Attitude errors are turns about the body's axes."""
        if self.position_age is not None:
            state = state._replace(position=subtract(state.position, scale(state.velocity, self.position_age)))
        return state if self.sensor_errors is None else with_errors(xp, state, self.sensor_errors)


def close_loop[Flying](
    xp: Maths, law: Law, advance: Callable[[Flying, Command, Moment], Flying], flying: Any, memory: Any, moment: Moment
) -> tuple[Flying, Any, Command]:
    """Measure, decide, and let `advance` hold the command for one period. `flying` is a world or the twin's drone."""
    command, memory = law.step(xp, memory, moment.measure(xp, flying.state), moment.reference, moment.dt)
    return advance(flying, command, moment), memory, command
