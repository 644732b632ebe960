"""A log at another rate, and its throttles as rotor speeds."""

from dataclasses import replace

import numpy as np

from quadmimic.logs.records import PWM, Log, Series, interpolated, means_over
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.pwm import CRAZYFLIE_PWM, PwmLine

TARGETS = ("target_position", "target_yaw", "target_velocity")


def resample(log: Log, rate: float) -> Log:
    """States are interpolated, commands averaged over each new period, and targets held, as they may jump."""
    times = log.time[0] + np.arange(int((log.time[-1] - log.time[0]) * rate + 1e-3) + 1) / rate
    latest = np.searchsorted(log.time, times + 1e-3 * log.period, side="right") - 1
    arrays = {"time": times, "motors": means_over(times, 1 / rate, Series(log.time, log.motors))}
    for name, values in vars(log).items():
        if isinstance(values, np.ndarray) and name not in arrays:
            arrays[name] = values[:, latest] if name in TARGETS else interpolated(times, Series(log.time, values))
    if "quaternion" in arrays:
        arrays["quaternion"] /= np.linalg.norm(arrays["quaternion"], axis=0)
    return replace(log, **arrays)


def usual_line(log: Log, airframe: Airframe) -> PwmLine:
    """From PWM to some multiple of rotor speed, for a throttle whose own line is not known."""
    if airframe.pwm_to_rpm[1] > 0:
        return PwmLine(*airframe.pwm_to_rpm)
    return CRAZYFLIE_PWM if log.drive == PWM else PwmLine(0.0, 1.0)
