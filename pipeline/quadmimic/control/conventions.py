"""How another simulator writes states and motor commands, declared once."""

from dataclasses import dataclass, replace

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option
from quadmimic.maths import Maths, Vector
from quadmimic.physics.airframe import Airframe, AnyAirframe, throttle_for
from quadmimic.physics.plant import RPM
from quadmimic.physics.rotations import Quaternion, flip, flip_attitude, frame, normalise, to_body, to_world
from quadmimic.physics.state import Command, Reference, RotorSpeeds, State


class _Default(str):
    """A default that can be told from the same word as a user gave it."""


@dataclass(frozen=True)
class Conventions(Settings):
    """The defaults are gym-pybullet-drones'. z down means north-east-down, and forward-right-down."""

    angular_velocity: str = option("world", "its frame", choices=("world", "body"))
    quaternion: str = option("xyzw", "its order", choices=("xyzw", "wxyz"))
    z_axis: str = option("up", "of the world and the body", choices=("up", "down"))
    motor_order: tuple[int, ...] = option((), "for each of the simulator's motors, the model's rotor", high=15)
    motor_unit: str = option(_Default("rpm"), "of commands", choices=("rpm", "rad/s", "throttle", "N"))
    motor_scale: float = option(1.0, "on commands, where the simulator hovers at another speed", 0.01, 100)
    thrust_unit: str = option("m/s2", "of the thrust that comes with body rates", choices=("m/s2", "N", "throttle"))
    velocity: str = option("world", "the frame of the measured one; a target's is the world", choices=("world", "body"))

    def check(self) -> None:
        if sorted(self.motor_order) != list(range(len(self.motor_order))):
            raise QuadmimicError(f"motor_order must name each rotor once, from 0, not {self.motor_order}.")

    def for_airframe(self, airframe: AnyAirframe, output: str) -> Conventions:
        """An airframe with no rotor speeds is commanded by throttle. Units that it cannot give are refused."""
        unit = self.thrust_unit if output == "rates" else self.motor_unit
        if unit == "N" and isinstance(airframe, Airframe) and "mass" in airframe.assumed:
            raise QuadmimicError(f"Thrust in newtons needs a mass, and {airframe.name} has none. Give its mass.")
        if unit not in ("rpm", "rad/s") or np.all(airframe.has_rotor_speeds):
            return self
        if isinstance(self.motor_unit, _Default) and not np.any(airframe.has_rotor_speeds):
            return replace(self, motor_unit="throttle")
        raise QuadmimicError(
            f"{getattr(airframe, 'name', 'An airframe of this swarm')} has no rotor speeds, so it cannot be commanded "
            f'in {self.motor_unit}. Use Conventions(motor_unit="throttle"), or give its max_rpm or hover_rpm.'
        )

    def state(self, xp: Maths, position: Vector, quaternion: Quaternion, velocity: Vector, spin: Vector) -> State:
        if self.quaternion == "wxyz":
            quaternion = (quaternion[1], quaternion[2], quaternion[3], quaternion[0])
        if self.z_axis == "down":
            position, velocity, spin = flip(position), flip(velocity), flip(spin)
            quaternion = flip_attitude(quaternion)
        quaternion = normalise(xp, quaternion)
        if self.angular_velocity == "world":
            spin = to_body(frame(quaternion), spin)
        if self.velocity == "body":
            velocity = to_world(frame(quaternion), velocity)
        return State(position, quaternion, velocity, spin)

    def reference(
        self, position: Vector, angles: Vector, velocity: Vector, rates: Vector, acceleration: Vector, jerk: Vector
    ) -> Reference:
        if self.z_axis == "down":
            position, angles, velocity, rates, acceleration, jerk = map(
                flip, (position, angles, velocity, rates, acceleration, jerk)
            )
        return Reference(position, angles[2], velocity, (rates[0], rates[1]), rates[2], acceleration, jerk)

    def command(self, xp: Maths, command: Command, airframe: AnyAirframe, thrust_factor: float) -> tuple:
        factor = self.motor_scale * thrust_factor**0.5  # on rotor speed
        if isinstance(command, RotorSpeeds):
            rpm = tuple(command.rpm[rotor] for rotor in self.motor_order) if self.motor_order else command.rpm
            if self.motor_unit == "throttle":
                return tuple(throttle_for(xp, airframe, (each * factor / airframe.max_rpm) ** 2) for each in rpm)
            if self.motor_unit == "N":
                return tuple(airframe.thrust_coefficient * (each * factor) ** 2 for each in rpm)
            factor *= 1.0 if self.motor_unit == "rpm" else RPM
            return rpm if factor == 1.0 else tuple(each * factor for each in rpm)
        thrust = command.thrust * factor**2 * (1.0 if self.thrust_unit == "m/s2" else airframe.mass)
        if self.thrust_unit == "throttle":
            full = len(airframe.rotors) * airframe.thrust_coefficient * airframe.max_rpm**2
            thrust = throttle_for(xp, airframe, thrust / full)
        return (thrust, *(flip(command.body_rates) if self.z_axis == "down" else command.body_rates))
