"""Our PyBullet world. Bullet integrates the bodies and their contact with the ground."""

import os
import sys
import time

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.quiet import silenced
from quadmimic.maths import ARRAYS, Rotors, Vector, add
from quadmimic.physics.airframe import GRAVITY, substeps
from quadmimic.physics.motors import commands_at_rest, motors_at_rest, motors_under, send_command
from quadmimic.physics.plant import Plant, Push, wash, wrench
from quadmimic.physics.rotations import frame, to_body, to_world
from quadmimic.physics.state import Command, State
from quadmimic.simulation.worlds import World

with silenced():  # it prints its build time
    import pybullet

GROUND, DRONES = 1, 2  # collision groups
LANE = 50.0  # m between drones that do not share their air, which spares the collision search


class BulletWorld(World):
    def __init__(
        self,
        plant: Plant,
        rate: int,
        start: np.ndarray,
        speeds: Rotors | None = None,
        downwash: bool = False,
        gui: bool = False,
    ) -> None:
        if gui and sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise QuadmimicError("There is no display to open a window on. Use --video instead of --gui.")
        self._plant, self._substeps, self._downwash, self._gui = plant, substeps(rate), downwash, gui
        self._dt = 1 / (rate * self._substeps)
        self._client = client = pybullet.connect(pybullet.GUI if gui else pybullet.DIRECT)
        pybullet.setGravity(0, 0, -GRAVITY, client)
        pybullet.setTimeStep(self._dt, client)
        self._drones = start.shape[1]
        (self._lanes,) = _columns([(LANE * drone,) for drone in range(self._drones)])
        self._add_ground()
        self.state = self._state = State.of(start)
        self._bodies = self._add_drones()
        self._old_quaternion, self.motors = self.state.quaternion, motors_at_rest(plant, self.state, speeds)
        self._waiting = commands_at_rest(plant)

    def step(self, command: Command, push: Push | None = None) -> None:
        plant, client = self._plant, self._client
        command, self._waiting = send_command(ARRAYS, plant, self._waiting, command)
        drive = motors_under(ARRAYS, plant, command.of(_columns(self._rows(command.flat()))), self._dt)
        needs_velocity = plant.rotor_drag or plant.has_linear_drag or plant.rate_loop is not None
        for substep in range(self._substeps):
            state = self._state
            motors, effort = drive(self.motors, state)
            force, torque = wrench(
                ARRAYS, plant, state, self._old_quaternion, motors.speeds, self.motors.speeds, effort
            )
            if self._downwash:
                force = add(force, wash(plant, state, self._old_quaternion))
            if push is not None:
                force, torque = add(force, push.force), add(torque, push.torque)
            self._apply(force, torque)
            pybullet.stepSimulation(client)
            self._old_quaternion, self.motors = state.quaternion, motors
            self._read(velocities=needs_velocity or substep == self._substeps - 1)
        self.state = State.of(np.reshape(self._state.flat(), (13, -1)))
        if self._gui:
            pybullet.resetDebugVisualizerCamera(1.2, 45, -25, [x[0] for x in self.state.position], client)
            time.sleep(self._dt * self._substeps)

    def close(self) -> None:
        if pybullet.isConnected(self._client):
            pybullet.disconnect(self._client)

    def _add_ground(self) -> None:
        client, reach = self._client, LANE * (self._drones - 1) + 1000
        # A slab, because an endless plane would be tested against every drone at every step.
        slab = pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=(reach, 1000, 5), physicsClientId=client)
        ground = pybullet.createMultiBody(0, slab, basePosition=(0, 0, -5), physicsClientId=client)
        pybullet.changeDynamics(ground, -1, lateralFriction=1.0, physicsClientId=client)
        pybullet.setCollisionFilterGroupMask(ground, -1, GROUND, DRONES, client)

    def _add_drones(self) -> list[int]:
        client, airframe, state = self._client, self._plant.airframe, self.state
        rows = zip(
            self._rows((self._plant.mass, airframe.body_radius, airframe.body_height)),
            self._rows(self._plant.inertia),
            self._rows(add(state.position, (self._lanes, 0.0, 0.0))),
            self._rows(state.quaternion),
            self._rows(state.velocity),
            self._rows(to_world(frame(state.quaternion), state.body_rates)),
            strict=True,
        )
        bodies = []
        for (mass, radius, height), inertia, position, quaternion, velocity, spin in rows:
            shape = pybullet.createCollisionShape(pybullet.GEOM_CYLINDER, radius, height=height, physicsClientId=client)
            body = pybullet.createMultiBody(mass, shape, -1, position, quaternion, physicsClientId=client)
            pybullet.changeDynamics(body, -1, localInertiaDiagonal=inertia, physicsClientId=client)
            pybullet.setCollisionFilterGroupMask(body, -1, DRONES, GROUND, client)
            pybullet.resetBaseVelocity(body, velocity, spin, client)
            bodies.append(body)
        return bodies

    def _rows(self, components: tuple) -> list[list[float]]:
        table = np.empty((self._drones, len(components)))
        for column, values in enumerate(components):
            table[:, column] = values
        return table.tolist()

    def _apply(self, force: Vector, torque: Vector) -> None:
        axes, client = frame(self._state.quaternion), self._client
        push, twist = pybullet.applyExternalForce, pybullet.applyExternalTorque
        centres = self._rows(add(self._state.position, (self._lanes, 0.0, 0.0)))
        rows = zip(self._bodies, self._rows(force), self._rows(to_world(axes, torque)), centres, strict=True)
        for body, its_force, its_torque, centre in rows:
            push(body, -1, its_force, centre, pybullet.WORLD_FRAME, client)
            twist(body, -1, its_torque, pybullet.WORLD_FRAME, client)

    def _read(self, velocities: bool) -> None:
        poses = [pybullet.getBasePositionAndOrientation(body, self._client) for body in self._bodies]
        x, y, z, qx, qy, qz, qw = _columns([position + turn for position, turn in poses])
        self._state = self._state._replace(position=(x - self._lanes, y, z), quaternion=(qx, qy, qz, qw))
        if velocities:
            motions = [pybullet.getBaseVelocity(body, self._client) for body in self._bodies]
            vx, vy, vz, *spin = _columns([velocity + spin for velocity, spin in motions])
            body_rates = to_body(frame((qx, qy, qz, qw)), (spin[0], spin[1], spin[2]))
            self._state = self._state._replace(velocity=(vx, vy, vz), body_rates=body_rates)


def _columns(rows: list) -> tuple:
    """A row a drone as components. One drone's are plain floats, which are far faster than arrays of one."""
    return tuple(rows[0] if len(rows) == 1 else np.array(rows).T)
