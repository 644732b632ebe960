"""Fitting every part of a drone to its logs, once those that are plainly of another drone are out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.identification.drag import fit_drag
from quadmimic.identification.motion import Motion
from quadmimic.identification.motors import Motors
from quadmimic.identification.regression import Fit, filtered
from quadmimic.identification.thrust import BAND, SideEffects, Thrust, fit_thrust, with_levels, with_values
from quadmimic.identification.torque import Torque, fit_timing, fit_torques
from quadmimic.logs.records import Drive, Log, Origin, Say
from quadmimic.physics.layouts import Layout

SLOWEST_PERIOD = 0.045  # s between rows; a slower log shows no lag or torque
LAG_ERROR = 0.001  # s, however well it fits
SAME_DRONE = 1.25  # the most by which two of its flights differ in thrust at one command
SHOULD_SHOW = 0.7  # m/s²; if the commands predict changes of force this large, the log must show some of them
# R² from which the angular acceleration shows the lag: as well as the thrust does, and at all.
GOOD_ROTATION_FIT, LEAST_ROTATION_FIT = 0.85, 0.6
UNKNOWN_LAG_SPREAD = 0.02  # s


class Lag(NamedTuple):
    motors: Motors
    spread: float  # s, of the whole lag
    own_spread: float  # s, without the delay
    source: str


@dataclass(frozen=True)
class Estimates:
    motions: Sequence[Motion]
    drive: Drive
    origin: Origin
    layout: Layout
    thrust: Thrust
    lag: Lag | None  # None for whatever the logs cannot show
    torques: list[Torque] | None
    drag: Fit | None


def estimate(motions: Sequence[Motion], log: Log, layout: Layout, assumed: Motors, say: Say) -> Estimates:
    """`assumed` stands for whatever the logs do not decide about the motors. `log` is any one of them."""
    drive, origin = log.drive, log.origin
    thrust = fit_thrust(motions, assumed, drive.is_throttle)
    while outlier := _outlier(motions, thrust, origin):
        name, cause = outlier
        motions = [each for each in motions if each.name != name]
        if not motions:
            raise QuadmimicError(f"{name}: {cause}")
        say(f"{name}: dropped, as {cause}")
        usual = float(np.median(np.hstack([each.drive.mean(axis=0) for each in motions])))
        assumed = replace(assumed, usual=usual)
        thrust = fit_thrust(motions, assumed, drive.is_throttle)
    if max(each.period for each in motions) > SLOWEST_PERIOD:
        return Estimates(motions, drive, origin, layout, thrust, None, None, fit_drag(motions))

    rotation = fit_timing(motions, thrust.motors, layout, lag_is_free=True)
    lags = [_lag(thrust.motors, thrust.fit, "thrust")] if thrust.fit else []
    if rotation.r_squared > (GOOD_ROTATION_FIT if thrust.fit else LEAST_ROTATION_FIT):
        lags.append(_lag(thrust.motors, rotation, "angular acceleration"))
    lag = min(lags, key=lambda each: each.spread, default=None)
    if lag and lag.spread - max(lag.motors.delay, 0) > max(0.01, 0.6 * lag.motors.whole_lag):
        lag = None
    motors = lag.motors if lag else thrust.motors if drive.measured else replace(thrust.motors, lag=assumed.lag)
    if lag and not thrust.fit:
        thrust = with_levels(motions, motors, SideEffects(), None)
    if lag is None or lag.source == "thrust":  # the gyro's filter adds a delay of its own, so fit that
        motors = with_values(motors, fit_timing(motions, motors, layout, lag_is_free=False).values)
    torques = fit_torques(motions, motors, lag.own_spread if lag else UNKNOWN_LAG_SPREAD, layout)
    lag = lag and lag._replace(spread=lag.spread + thrust.lag_doubt)
    return Estimates(motions, drive, origin, layout, thrust, lag, torques, fit_drag(motions))


def _lag(motors: Motors, fit: Fit, source: str) -> Lag:
    """A delay may be the sensors' and not the motors', and the fit cannot always tell it from the lag."""
    motors = with_values(motors, fit.values)
    own = fit.spread(lambda each: each["lag"]) + LAG_ERROR
    whole = fit.spread(lambda each: with_values(motors, each).whole_lag) + LAG_ERROR + 0.02 * motors.lag
    return Lag(motors, whole + (max(motors.delay, 0) or -motors.delay / 2), own, source)


def _outlier(motions: Sequence[Motion], thrust: Thrust, origin: Origin) -> tuple[str, str] | None:
    """The name of a log that the fit cannot be true of, and why."""
    levels = {}
    for name in dict.fromkeys(each.name for each in motions):
        own = [each for each in motions if each.name == name]
        predicted, measured = np.hstack(
            [filtered(np.array([thrust.predict_at_its_level(each), each.force[2]]), each, BAND) for each in own]
        )
        if predicted.std() > SHOULD_SHOW and predicted @ measured < 0.15 * (predicted @ predicted):
            return name, f"the force along body z does not follow its motors. {origin.check('motors and time')}"
        levels[name] = np.median([its for each, its in zip(motions, thrust.levels, strict=True) if each.name == name])
    low, high = min(levels, key=levels.__getitem__), max(levels, key=levels.__getitem__)
    if levels[high] / levels[low] < SAME_DRONE:
        return None
    usual = np.median(list(levels.values()))
    name = high if levels[high] / usual > usual / levels[low] else low
    alike = sum(abs(np.log(each / usual)) < np.log(SAME_DRONE) / 2 for each in levels.values())
    if len(levels) < 3 or alike <= len(levels) / 2:
        raise QuadmimicError(
            f"{high} has {levels[high] / levels[low]:.2f} times the thrust over weight of {low} at the same command. "
            "They are not of one drone and load: identify each apart."
        )
    return name, f"it has {levels[name] / usual:.2f} times the others' thrust over weight, so it is of another drone."
