"""From a command to the rotors' effort, in every world: the delay, the autopilot if there is one, and the lag."""

from collections.abc import Callable
from typing import NamedTuple

from quadmimic.maths import ZERO, Maths, Number, Rotors, choose, is_zero
from quadmimic.physics.airframe import GRAVITY, AnyAirframe
from quadmimic.physics.autopilot import RateLoopMemory
from quadmimic.physics.plant import Plant, rotor_effort
from quadmimic.physics.state import Command, RotorSpeeds, State, ThrustAndRates

INSTANT = 1e-6  # s, a lag that is as good as none
MAX_LAG_GROWTH = 1.5


class Motors(NamedTuple):
    speeds: Rotors  # rpm
    autopilot: RateLoopMemory | tuple[()] = ()
    clock: Number | tuple[()] = ()  # s since the flight began, kept only where a rotor is to fail


def motors_at_rest(plant: Plant, state: State, speeds: Rotors | None = None) -> Motors:
    """The rotors turn at hover speed, unless `speeds` says otherwise."""
    autopilot = RateLoopMemory(state.body_rates, speeds or plant.hover) if plant.rate_loop else ()
    return Motors(speeds or plant.hover, autopilot, () if plant.failure_times is None else 0.0)


def commands_at_rest(plant: Plant, speeds: Rotors | None = None) -> tuple[Command, ...]:
    """The commands that are still on their way at the start. They keep the rotors as they are."""
    speeds = speeds or plant.hover
    thrust = GRAVITY * sum((speed / plant.airframe.hover_rpm) ** 2 for speed in speeds) / len(speeds)
    steady = ThrustAndRates(thrust, ZERO) if plant.rate_loop else RotorSpeeds(speeds)
    return () if plant.delay is None else (steady,) * plant.max_delay


def send_command(
    xp: Maths, plant: Plant, waiting: tuple[Command, ...], command: Command
) -> tuple[Command, tuple[Command, ...]]:
    """The command that reaches the drone now, and those still on their way, newest first."""
    arriving, delay = command.flat(), plant.delay
    for age, older in enumerate(waiting):
        arriving = choose(xp, age + 0.5 < delay, older.flat(), arriving)  # type: ignore[operator]
    return command.of(arriving), (command, *waiting)[: len(waiting)]


def falling_lag(xp: Maths, airframe: AnyAirframe, motor_lag: Number) -> Number:
    """The falling lag of a drone whose rising one is `motor_lag`: the airframe's gap between them, in proportion."""
    gap = xp.where(airframe.falling_lag > 0, airframe.falling_lag - airframe.motor_lag, 0.0)  # tensors need `where`
    return motor_lag + gap * xp.minimum((motor_lag + INSTANT) / (airframe.motor_lag + INSTANT), MAX_LAG_GROWTH)


def motors_under(xp: Maths, plant: Plant, command: Command, dt: Number) -> Callable[[Motors, State], tuple]:
    """From the motors and the state to the motors and their effort one physics step on, while `command` is held."""
    airframe = plant.airframe
    rising = airframe.motor_lag if plant.motor_lag is None else plant.motor_lag

    def within_reach(rpm: Rotors) -> Rotors:
        return tuple(xp.clip(each, 0.0, airframe.max_rpm * plant.speed_factor) for each in rpm)

    def response(lag: Number) -> Number:
        return 1.0 - xp.exp(-dt / xp.maximum(lag, INSTANT))

    held = within_reach(command.rpm) if isinstance(command, RotorSpeeds) else ()
    if held and is_zero(rising) and is_zero(airframe.falling_lag) and plant.failure_times is None:
        steady = Motors(held), rotor_effort(plant, held)
        return lambda motors, state: steady
    up = response(rising)
    down = None if is_zero(airframe.falling_lag) else response(falling_lag(xp, airframe, rising))

    def drive(motors: Motors, state: State) -> tuple[Motors, Rotors]:
        wanted, autopilot = held, motors.autopilot
        if isinstance(command, ThrustAndRates):
            assert plant.rate_loop and autopilot
            autopilot = plant.rate_loop.step(xp, autopilot, command, state, dt)
            wanted = within_reach(autopilot.rpm)
        speeds = tuple(
            speed + (goal - speed) * (up if down is None else xp.where(goal < speed, down, up))
            for speed, goal in zip(motors.speeds, wanted, strict=True)
        )
        if plant.failure_times is None:
            return Motors(speeds, autopilot), rotor_effort(plant, speeds)
        clock = motors.clock + dt
        pairs = zip(speeds, plant.failure_times, strict=True)
        speeds = tuple(xp.where(clock - dt / 2 < failure, speed, 0.0) for speed, failure in pairs)
        return Motors(speeds, autopilot, clock), rotor_effort(plant, speeds)

    return drive
