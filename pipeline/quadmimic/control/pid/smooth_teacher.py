"""The default teacher: DSLPID without its chatter."""

from dataclasses import replace

from quadmimic.control.interface import Controller
from quadmimic.control.law import Accelerated
from quadmimic.control.pid.dslpid import Gains, Pid, PidMemory
from quadmimic.control.tracking import ErrorLimits, track_position
from quadmimic.maths import Maths, Number, add, scale, subtract
from quadmimic.physics import twin
from quadmimic.physics.airframe import Airframe, substeps
from quadmimic.physics.plant import Plant, rotor_effort, wrench
from quadmimic.physics.rotations import euler_angles, frame, spin
from quadmimic.physics.state import Reference, RotorSpeeds, State


class SmoothTeacher(Controller):
    def __init__(self, airframe: Airframe, rate: int, limits: ErrorLimits) -> None:
        self.rate, law = rate, SmoothPid(airframe, rate, limits)
        super().__init__(law, Accelerated(law), airframe)


class SmoothPid:
    """What DSLPID applies at the physics rate over the next control period.

    It limits errors as the features do, so that a label depends on nothing that the student cannot see,
    and it stays upright in a fast descent.
    """

    def __init__(self, airframe: Airframe, rate: int, limits: ErrorLimits) -> None:
        self._rate, self._limits = rate, limits
        self._pid = Pid.for_airframe(airframe, Gains(), limits)
        self._plant = Plant(replace(airframe, motor_lag=0.0))  # rotor speeds are not in the state

    def rest(self) -> PidMemory:
        return PidMemory()

    def step(self, xp: Maths, memory: PidMemory, state: State, target: Reference, dt: Number) -> tuple:
        count = substeps(self._rate)
        tick, plant = dt / count, self._plant
        error = subtract(target.position, state.position)
        _, integral = track_position(xp, self._limits, error, memory.position_integral, dt)
        just_before = euler_angles(xp, frame(spin(state.quaternion, state.body_rates, -tick)))
        memory = memory._replace(angles=just_before, started=1.0)

        commands = []
        for remaining in reversed(range(count)):
            (rpm,), memory = self._pid.step(xp, memory, state, target, tick)
            commands.append(rpm)
            if remaining:
                push = wrench(xp, plant, state, None, rpm, rpm, rotor_effort(plant, rpm))
                state = twin.integrate(xp, plant, state, push, tick)
                target = target._replace(
                    position=add(target.position, scale(target.velocity, tick)), yaw=target.yaw + target.yaw_rate * tick
                )
        # The root mean square keeps the mean thrust.
        label = tuple(xp.sqrt(sum(rpm * rpm for rpm in rotor) / count) for rotor in zip(*commands, strict=True))
        return RotorSpeeds(label), memory._replace(position_integral=integral)
