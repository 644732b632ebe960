"""A log at another rate, and its throttles as rotor speeds."""

from dataclasses import replace

import numpy as np
from numpy.polynomial import Polynomial

from quadmimic.logs.records import PWM, Log, Series, interpolated, means_over
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.pwm import CRAZYFLIE_PWM, PwmLine
from quadmimic.physics.typical import thrust_share, usual_curve

MAX_LIFT = 25.0  # thrust over weight; no drone has more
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


def known_curve(log: Log, airframe: Airframe, hover: float) -> Polynomial | None:
    """Thrust against throttle, in some unit, as the airframe or the log's origin states it."""
    curve: tuple[float, float, float] | None
    if airframe.pwm_to_rpm[1] > 0:
        curve = PwmLine(*airframe.pwm_to_rpm).thrust_curve
    elif airframe.has_hover_throttle_alone:
        curve = airframe.thrust_curve
    else:
        curve = CRAZYFLIE_PWM.thrust_curve if log.drive == PWM else log.origin.thrust_curve
    return Polynomial(curve) if curve and thrust_share(curve, hover) > 1 / MAX_LIFT else None


def relative_speeds(log: Log, airframe: Airframe, hover: float) -> np.ndarray:
    """A log's throttles as rotor speeds, over the speed at the throttle `hover`."""
    curve = known_curve(log, airframe, hover) or Polynomial(usual_curve(hover))
    rising = curve.deriv()(log.motors) >= 0  # a parabola also has a falling side, where the rotor is stopped
    return np.sqrt(np.maximum(curve(log.motors) * rising, 0) / curve(hover))
