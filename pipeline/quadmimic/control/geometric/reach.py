"""Which airframes the geometric law, and so `universal`, can fly. One that it cannot usually has the wrong units."""

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.physics.airframe import AnyAirframe
from quadmimic.physics.allocation import Allocator

# Below these ranges nothing was tuned, and flights begin to fail. No real drone comes near their upper ends.
LIFT = (1.1, 50.0)  # × the weight
TILT_AUTHORITY, YAW_AUTHORITY = (3.0, 20_000.0), (0.03, 20_000.0)  # rad/s²
LEAST_GYRATION = 0.02  # of the arm; a real drone's is 0.3 to 0.8
LONGEST_LAG = 0.4  # s


def check_reach(airframe: AnyAirframe) -> None:
    allocator = Allocator.of(airframe)
    roll, pitch, yaw = allocator.authority
    arm = np.linalg.norm(airframe.rotors, axis=1).mean(axis=0)
    gyration = np.sqrt(np.max(airframe.inertia, axis=0) / airframe.mass) / arm
    for values, (least, most), problem, suspects in (
        (
            allocator.lift,
            LIFT,
            "its rotors lift {} times its weight",
            "thrust_coefficient is in N/rpm², and mass in kg",
        ),
        (gyration, (LEAST_GYRATION, np.inf), "its radius of gyration is {} of its arm", "rotors are in m"),
        ((roll, pitch), TILT_AUTHORITY, "its rotors can tilt it at {} rad/s²", "inertia is in kg·m², and rotors in m"),
        (yaw, YAW_AUTHORITY, "its rotors can yaw it at {} rad/s²", "torque_coefficient is in N·m/rpm²"),
    ):
        if (value := np.min(values)) < least or (value := np.max(values)) > most:
            limit = f"the least is {least:,g}" if value < least else f"the most is {most:,g}"
            raise QuadmimicError(
                f"This airframe cannot be flown: {problem.format(f'{value:.3g}')}, and {limit}. Check that {suspects}."
            )
    if (lag := np.max((airframe.motor_lag, airframe.falling_lag))) > LONGEST_LAG:
        raise QuadmimicError(
            f"This airframe cannot be flown: its motors lag by {lag:g} s, and the most is {LONGEST_LAG:g} s."
        )
