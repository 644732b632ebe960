"""Our PyBullet world. Bullet integrates the bodies and their contact with the ground."""

import os
import sys
import time
from typing import Any

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.quiet import silenced
from quadmimic.maths import ARRAYS, Rotors, Vector, add
from quadmimic.maths.rows import as_table
from quadmimic.physics.airframe import GRAVITY, substeps
from quadmimic.physics.motors import commands_at_rest, motors_at_rest, send_command
from quadmimic.physics.plant import Plant, Push, cable_at_rest, wash
from quadmimic.physics.rotations import frame, to_body, to_world
from quadmimic.physics.state import Command, State
from quadmimic.simulation.bullet_forces import Memory, Reading, as_columns, forces_for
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
        self._lanes = LANE * np.arange(self._drones)
        self._add_ground()
        self.state = State.of(start)
        bodies = self._add_drones()
        self._bodies = dict(enumerate(bodies))  # of the drones that still fly
        self._poses: list[Reading] = [pybullet.getBasePositionAndOrientation(body, client) for body in bodies]
        self._motions: list[Reading] = [pybullet.getBaseVelocity(body, client) for body in bodies]
        self._old_quaternion = self.state.quaternion
        memory = Memory(motors_at_rest(plant, self.state, speeds), self.state.quaternion, cable_at_rest(plant))
        self._forces = forces_for(plant, self._dt, self._drones, memory)
        self._waiting = commands_at_rest(plant, speeds)
        self._feels_motion = plant.rotor_drag or plant.has_linear_drag or plant.rate_loop or plant.cable

    def step(self, command: Command, push: Push | None = None) -> None:
        client, bodies, poses, motions = self._client, self._bodies.items(), self._poses, self._motions
        shove, twist, world = pybullet.applyExternalForce, pybullet.applyExternalTorque, pybullet.WORLD_FRAME
        pose_of, motion_of = pybullet.getBasePositionAndOrientation, pybullet.getBaseVelocity
        command, self._waiting = send_command(ARRAYS, self._plant, self._waiting, command)
        push, flying = push or Push(), list(map(self._bodies.get, range(self._drones)))
        self._forces.hold(command, push)
        for substep in range(self._substeps):
            if self._downwash:
                self._forces.hold(command, push._replace(force=add(push.force, self._wash())))
            wrenches = self._forces.step(poses, motions if self._feels_motion else None)
            for body, (centre, _), (force, torque) in zip(flying, poses, wrenches, strict=True):
                if body is not None:
                    shove(body, -1, force, centre, world, client)
                    twist(body, -1, torque, world, client)
            pybullet.stepSimulation(client)
            for drone, body in bodies:
                poses[drone] = pose_of(body, client)
            if self._feels_motion or substep == self._substeps - 1:
                for drone, body in bodies:
                    motions[drone] = motion_of(body, client)
        placed, (velocity, spin) = self._placed(), as_columns(motions)
        self.state = State(placed.position, placed.quaternion, velocity, to_body(frame(placed.quaternion), spin))
        if self._plant.rate_loop or self._plant.cable:  # nothing else reads these, and they take time to gather
            self.motors, _, self.cable_end = self._forces.memory
        if self._gui:
            pybullet.resetDebugVisualizerCamera(1.2, 45, -25, [x[0] for x in self.state.position], client)
            time.sleep(self._dt * self._substeps)

    def retire(self, drones: np.ndarray) -> None:
        """A wreck's contacts cost Bullet ten times what a flying drone does."""
        for drone in self._bodies.keys() & set(np.flatnonzero(drones).tolist()):
            pybullet.removeBody(self._bodies.pop(drone), self._client)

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

    def _rows(self, components: tuple) -> list[Any]:
        return as_table(components, self._drones).T.tolist()

    def _placed(self) -> State:
        (x, y, z), quaternion = as_columns(self._poses)
        return State((x - self._lanes, y, z), quaternion)

    def _wash(self) -> Vector:
        state, old_quaternion = self._placed(), self._old_quaternion
        self._old_quaternion = state.quaternion
        return wash(self._plant, state, old_quaternion)
