"""NNControl in gym-pybullet-drones' VelocityAviary and HoverAviary, which build their own controllers.

Both keep a controller for each drone in a list, `ctrl`. Replace it, and reset the controllers with the aviary.
"""

import numpy as np
from gym_pybullet_drones.envs.HoverAviary import HoverAviary
from gym_pybullet_drones.envs.VelocityAviary import VelocityAviary
from gym_pybullet_drones.utils.enums import ActionType

from quadmimic import NNControl


def flown_by(Control, Aviary):
    """The aviary's class, with our controller inside."""

    class Flown(Aviary):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.ctrl = [Control(drone_model=self.DRONE_MODEL) for _ in range(self.NUM_DRONES)]

        def reset(self, *args, **kwargs):
            for controller in self.ctrl:  # upstream would carry their memory into the next episode
                controller.reset()
            return super().reset(*args, **kwargs)

    return Flown


def reversal(aviary, speed):
    """Fly along x for 3 s and back for 3 s. The overshoot and the final error of the velocity, in m/s."""
    aviary.reset()
    directions = np.repeat([1, -1], 3 * aviary.CTRL_FREQ)
    velocities = [aviary.step(np.array([[x, 0, 0, speed / aviary.SPEED_LIMIT]]))[0][0, 10] for x in directions]
    return max(0.0, -min(velocities) - speed), abs(velocities[-1] + speed)


if __name__ == "__main__":
    options = {"initial_xyzs": np.array([[0, 0, 1.0]]), "ctrl_freq": 48}
    for name, Aviary in (("DSLPID", VelocityAviary), ("NNControl", flown_by(NNControl, VelocityAviary))):
        with Aviary(**options) as aviary:
            for speed in (aviary.SPEED_LIMIT, 1.0):
                overshoot, error = reversal(aviary, speed)
                print(f"{name} reverses {speed:.2f} m/s: it overshoots by {overshoot:.3f} and ends {error:.3f} off")

    with flown_by(NNControl, HoverAviary)(act=ActionType.PID) as aviary:  # at 30 Hz; an action is a position
        aviary.reset()
        for _ in range(5 * aviary.CTRL_FREQ):
            observation, *_ = aviary.step(aviary.TARGET_POS[np.newaxis])
        print(f"Final error: {np.linalg.norm(observation[0, :3] - aviary.TARGET_POS):.4f} m")
