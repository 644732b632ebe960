"""How another simulator writes states and motor commands, declared once."""

from dataclasses import dataclass

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option
from quadmimic.maths import Maths, Rotors, Vector
from quadmimic.physics.plant import RPM
from quadmimic.physics.rotations import Quaternion, flip, flip_attitude, frame, normalise, to_body
from quadmimic.physics.state import Reference, State


@dataclass(frozen=True)
class Conventions(Settings):
    """The defaults are gym-pybullet-drones'. z down means north-east-down, and forward-right-down."""

    angular_velocity: str = option("world", "its frame", choices=("world", "body"))
    quaternion: str = option("xyzw", "its order", choices=("xyzw", "wxyz"))
    z_axis: str = option("up", "of the world and the body", choices=("up", "down"))
    motor_order: tuple[int, ...] = option((), "for each of the simulator's motors, the model's rotor", high=15)
    motor_unit: str = option("rpm", "of commands", choices=("rpm", "rad/s"))
    motor_scale: float = option(1.0, "on commands, where the simulator hovers at another speed", 0.01, 100)

    def check(self) -> None:
        if sorted(self.motor_order) != list(range(len(self.motor_order))):
            raise QuadmimicError(f"motor_order must name each rotor once, from 0, not {self.motor_order}.")

    def state(self, xp: Maths, position: Vector, quaternion: Quaternion, velocity: Vector, spin: Vector) -> State:
        if self.quaternion == "wxyz":
            quaternion = (quaternion[1], quaternion[2], quaternion[3], quaternion[0])
        if self.z_axis == "down":
            position, velocity, spin = flip(position), flip(velocity), flip(spin)
            quaternion = flip_attitude(quaternion)
        quaternion = normalise(xp, quaternion)
        if self.angular_velocity == "world":
            spin = to_body(frame(quaternion), spin)
        return State(position, quaternion, velocity, spin)

    def target(self, position: Vector, angles: Vector, velocity: Vector, rates: Vector) -> Reference:
        yaw = angles[2]
        if self.z_axis == "down":
            position, yaw, velocity, rates = flip(position), -yaw, flip(velocity), flip(rates)
        return Reference(position, yaw, velocity, rates[:2], rates[2])

    def command(self, rpm: Rotors) -> Rotors:
        if self.motor_order:
            rpm = tuple(rpm[rotor] for rotor in self.motor_order)
        factor = self.motor_scale * (1.0 if self.motor_unit == "rpm" else RPM)
        return rpm if factor == 1.0 else tuple(each * factor for each in rpm)
