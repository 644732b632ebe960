"""What the rotors gave over the last step, by a model of the controller's own commands: their lag, delay and health.

Speeds are over the stated level speeds. The four accelerations are thrust (m/s²), roll, pitch and yaw (rad/s², body).
"""

from typing import NamedTuple

from quadmimic.control.geometric.adaptation import learnt
from quadmimic.control.geometric.adaptation.delay import DELAY_STEPS, DelayLine
from quadmimic.control.geometric.adaptation.response import Response
from quadmimic.control.geometric.knowledge import Knowledge, lagged_speeds
from quadmimic.maths import Maths, Number, Rotors, Vector, multiply
from quadmimic.physics.airframe import GRAVITY

LAST_TAP = DELAY_STEPS - 1e-3


class ActuatorMemory(NamedTuple):
    """Speeds are less 1, and thrust is less gravity, so that all zeros is a hover."""

    commands: Rotors
    speeds: Rotors  # modelled, with no delay
    delay_lines: tuple[DelayLine, ...] = (DelayLine(),) * 4
    lagged: tuple[Number, ...] = (0.0,) * 3  # each angular acceleration through the lag once more, for its slope on it


class Actuation(NamedTuple):
    gains: tuple[Number, ...]  # the learnt factors on the four accelerations
    loads: Rotors  # each rotor's mean squared speed
    thrust: Number  # this and the next are means over the step, with the delay
    angular: Vector
    slopes: tuple  # of each of `angular` on the logarithms of its gain and the lag, and on the delay
    coming_thrust: Number  # this and the next are the rotors' with no delay, and so are yet to show
    coming_angular: Vector
    pending_rates: Vector  # rad/s that the commands on their way will add


def actuate(
    xp: Maths,
    stated: Knowledge,
    memory: ActuatorMemory,
    log_thrust: Number,
    response: Response,
    health: Rotors,
    dt: Number,
) -> tuple[Actuation, ActuatorMemory]:
    allocator, (rising, falling) = stated.allocator, learnt.lags(xp, stated, response)
    gains = tuple(map(xp.exp, (log_thrust, response.roll, response.pitch, response.yaw)))
    speeds, mean_speeds = lagged_speeds(xp, memory.speeds, memory.commands, rising, falling, dt)
    healthy, actual = allocator.accelerations(mean_speeds), allocator.accelerations(mean_speeds, health)

    # A fault is not delayed, so the delay lines hold what healthy rotors would give.
    steps, newest = xp.minimum(response.delay / dt, LAST_TAP), (healthy.thrust - GRAVITY, *healthy.angular)
    advanced = [line.advanced(xp, each, steps, dt) for line, each in zip(memory.delay_lines, newest, strict=True)]
    delayed, lines = zip(*advanced, strict=True)
    thrust, roll, pitch, yaw = (
        gain * (late.value + now - sent)
        for gain, late, now, sent in zip(gains, delayed, (actual.thrust, *actual.angular), newest, strict=True)
    )

    lag, slopes, lagged = (rising + falling) / 2, [], []
    for value, gain, late, last in zip((roll, pitch, yaw), gains[1:], delayed[1:], memory.lagged, strict=True):
        change = (late.value - last) / (lag + dt)
        slopes.append((value, -gain * change * (lag + learnt.SHORTEST_LAG), gain * late.slope / dt))
        lagged.append(last + change * dt)

    angular_gains, pending = (gains[1], gains[2], gains[3]), (lines[1].pending, lines[2].pending, lines[3].pending)
    actuation = Actuation(
        gains, tuple(speed * speed for speed in mean_speeds), thrust, (roll, pitch, yaw), tuple(slopes),
        gains[0] * actual.thrust, multiply(angular_gains, allocator.accelerations(speeds, health).angular),
        multiply(angular_gains, pending),
    )  # fmt: skip
    return actuation, ActuatorMemory(memory.commands, tuple(speed - 1.0 for speed in speeds), lines, tuple(lagged))
