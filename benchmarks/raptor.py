"""RAPTOR beside our models, on the envelope and on the lemniscate with 50 ms of motor lag.

RAPTOR (`pip install foundation-policy`) runs at its own 100 Hz. It was trained for many airframes, and
ours for this one.
"""

from dataclasses import replace

import numpy as np
from foundation_policy import Raptor

from quadmimic import evaluate
from quadmimic.control.interface import Controller
from quadmimic.evaluation.scenarios import paths
from quadmimic.maths import limit_length, subtract
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import frame

LARGEST_ERROR = 0.5  # m; it expects to start near its target


class RaptorControl(Controller):
    """It holds the origin at heading zero, so it is shown errors, turned by the target's yaw."""

    def reset(self):
        super().reset()
        self.policy, self.action = Raptor(), None
        self.policy.reset()

    def act(self, xp, dt, state, target):
        cosine, sine = xp.cos(target.yaw), xp.sin(target.yaw)

        def turned(vector):
            return cosine * vector[0] + sine * vector[1], cosine * vector[1] - sine * vector[0], vector[2]

        position = turned(limit_length(xp, subtract(state.position, target.position), LARGEST_ERROR))
        rows = zip(*map(turned, frame(state.quaternion)), strict=True)
        velocity = turned(subtract(state.velocity, target.velocity))
        seen = np.column_stack([*position, *(x for row in rows for x in row), *velocity, *state.body_rates])
        last = np.zeros((len(seen), 4)) if self.action is None else self.action
        self.action = self.policy.evaluate_step(np.hstack([seen, last])).clip(-1, 1)
        return tuple((self.action.T + 1) / 2 * self.airframe.max_rpm)


lagged = replace(
    paths.lemniscate,
    run=lambda rig: paths.fly_lemniscates(rig, paths.LEMNISCATE_FREQUENCIES, Plant(rig.airframe, motor_lag=0.05)),
)
for controllers, rate in (
    ({"raptor": RaptorControl(load_airframe("cf2x"), None)}, 100),
    ({x: x for x in ("agile", "robust")}, 48),
):
    results = evaluate(controllers, ["envelope", lagged], rate=rate, rivals=False, workers=1)
    shown = results[results.controller.isin(controllers) & (results.value != 0)]
    print(shown.to_string(index=False, header=False))
