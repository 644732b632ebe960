"""gym-pybullet-drones' `CtrlAviary` as a world, where it is installed."""

import contextlib
import io
import warnings
from dataclasses import replace

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.conventions import Conventions
from quadmimic.maths import ARRAYS, Rotors
from quadmimic.physics.airframe import load_airframe, substeps
from quadmimic.physics.motors import motors_at_rest, motors_under
from quadmimic.physics.plant import Plant, Push
from quadmimic.physics.rotations import euler_angles, frame, to_world
from quadmimic.physics.state import Command, State
from quadmimic.simulation.bullet import pybullet
from quadmimic.simulation.worlds import World


class AviaryWorld(World):
    """Flies the stock Crazyflies from rest, under plain physics, downwash and pushes."""

    def __init__(
        self, plant: Plant, rate: int, start: np.ndarray, speeds: Rotors | None = None, downwash: bool = False
    ) -> None:
        name = getattr(plant.airframe, "name", None)
        if name not in ("cf2x", "cf2p") or replace(plant, rate_loop=None) != Plant(load_airframe(name)):
            raise QuadmimicError("CtrlAviary flies only the stock cf2x and cf2p. Use the twin or pybullet.")
        self.state, self._substeps = State.of(start), substeps(rate)
        self._plant, self._dt = plant, 1 / (rate * self._substeps)
        self.motors = motors_at_rest(plant, self.state, speeds)
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            try:
                from gym_pybullet_drones.envs.CtrlAviary import CtrlAviary
                from gym_pybullet_drones.utils.enums import DroneModel, Physics
            except ImportError as error:
                raise QuadmimicError(
                    f"gym-pybullet-drones cannot be imported ({error}). "
                    "Install it by its own README, with setuptools<82, or use another simulator."
                ) from None
            # One aviary step a physics step, because Bullet forgets an outside force after each.
            self._aviary = CtrlAviary(
                DroneModel(name),
                num_drones=start.shape[1],
                initial_xyzs=start[:3].T,
                initial_rpys=np.transpose(euler_angles(ARRAYS, frame(self.state.quaternion))),
                physics=Physics.PYB_DW if downwash else Physics.PYB,
                pyb_freq=rate * self._substeps,
                ctrl_freq=rate * self._substeps,
            )
        for body in self._aviary.DRONE_IDS:
            pybullet.setCollisionFilterGroupMask(body, -1, 4, 2, self._aviary.CLIENT)  # the ground alone

    def step(self, command: Command, push: Push | None = None) -> None:
        aviary, client = self._aviary, self._aviary.CLIENT
        drive = motors_under(ARRAYS, self._plant, command, self._dt)
        for _ in range(self._substeps):
            if push is not None:
                torques = to_world(frame(tuple(aviary.quat.T)), push.torque)
                rows = zip(aviary.DRONE_IDS, aviary.pos, np.transpose(push.force), np.transpose(torques), strict=True)
                for body, centre, force, torque in rows:
                    pybullet.applyExternalForce(body, -1, force, centre, pybullet.WORLD_FRAME, client)
                    pybullet.applyExternalTorque(body, -1, torque, pybullet.WORLD_FRAME, client)
            self.motors, _ = drive(self.motors, self.state)
            seen: tuple = tuple(aviary.step(np.transpose(self.motors.speeds))[0].T)
            self.state = Conventions().state(ARRAYS, seen[0:3], seen[3:7], seen[10:13], seen[13:16])

    def close(self) -> None:
        self._aviary.close()
