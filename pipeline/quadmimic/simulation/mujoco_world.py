"""An airframe in MuJoCo, as a second opinion. It has no motor lag or aerodynamics."""

import numpy as np

from quadmimic.base.errors import import_extra
from quadmimic.physics.airframe import GRAVITY, Airframe, substeps
from quadmimic.physics.plant import Plant, rotor_thrusts
from quadmimic.physics.state import RotorSpeeds, State

WXYZ, XYZW = [3, 0, 1, 2], [1, 2, 3, 0]


def mjcf(airframe: Airframe, timestep: float) -> str:
    """A model whose controls are each rotor's thrust, in newtons."""
    top = airframe.thrust_coefficient * airframe.max_rpm**2
    sites = "".join(f'<site name="rotor{i}" pos="{x} {y} 0"/>' for i, (x, y) in enumerate(airframe.rotors))
    motors = "".join(
        f'<motor site="rotor{i}" gear="0 0 1 0 0 {twist}" ctrlrange="0 {top}"/>'
        for i, twist in enumerate(airframe.allocation[3])
    )
    return f"""<mujoco>
      <option timestep="{timestep}" gravity="0 0 {-GRAVITY}"/>
      <worldbody>
        <geom type="plane" size="0 0 1"/>
        <body>
          <freejoint/>
          <inertial pos="0 0 0" mass="{airframe.mass}" diaginertia="{" ".join(map(str, airframe.inertia))}"/>
          <geom type="cylinder" size="{airframe.body_radius} {airframe.body_height / 2}"/>
          {sites}
        </body>
      </worldbody>
      <actuator>{motors}</actuator>
    </mujoco>"""


class MujocoWorld:
    def __init__(self, airframe: Airframe, rate: int, start: np.ndarray) -> None:
        self._mujoco = import_extra("mujoco", "mujoco")
        self._plant, self._substeps = Plant(airframe), substeps(rate)
        self._model = self._mujoco.MjModel.from_xml_string(mjcf(airframe, 1 / (rate * self._substeps)))
        self._data = self._mujoco.MjData(self._model)
        # A free joint's velocity is linear in the world and angular in the body, as ours is.
        self._rows = np.vstack([start[:3], start[3:7][WXYZ], start[7:]]).T.copy()

    @property
    def state(self) -> State:
        columns = self._rows.T
        return State.of(np.vstack([columns[:3], columns[3:7][XYZW], columns[7:]]))

    def step(self, command: RotorSpeeds) -> None:
        data = self._data
        for row, thrusts in zip(self._rows, np.transpose(rotor_thrusts(self._plant, command.rpm)), strict=True):
            data.qpos, data.qvel, data.ctrl = row[:7], row[7:], thrusts
            self._mujoco.mj_step(self._model, data, self._substeps)
            row[:7], row[7:] = data.qpos, data.qvel
