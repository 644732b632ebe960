"""NNControl in gym-pybullet-drones, in place of its DSLPIDControl."""

import numpy as np
from gym_pybullet_drones.envs.CtrlAviary import CtrlAviary
from gym_pybullet_drones.utils.enums import DroneModel

from quadmimic import NNControl

aviary = CtrlAviary(DroneModel.CF2X)  # 240 Hz, starting just above the ground
controller = NNControl(drone_model=DroneModel.CF2X)

observation, _ = aviary.reset()
for _ in range(5 * aviary.CTRL_FREQ):
    rpm, position_error, _ = controller.computeControlFromState(aviary.CTRL_TIMESTEP, observation[0], [0.5, 0, 1])
    observation, *_ = aviary.step(rpm[np.newaxis])
aviary.close()
print(f"Final error: {np.linalg.norm(position_error):.4f} m")
