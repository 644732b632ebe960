"""Thrust, from the specific force along body z.

The motors' answer to a change of command is fitted within each stretch. How much they lift at the usual command
differs from flight to flight, with the battery and the load, so each stretch has a level of its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from quadmimic.identification.motion import Motion
from quadmimic.identification.motors import Motors
from quadmimic.identification.regression import (
    Fit,
    Free,
    Values,
    filtered,
    r_squared,
    robust_fit,
    seconds_of,
    trimmed_mean,
)
from quadmimic.physics.airframe import GRAVITY

BAND = (0.0, 6.0)  # Hz
MAX_LAG, MAX_DELAY = 0.4, 0.06  # s
TRUSTED_FIT = 0.3  # R² from which thrust is taken to vary with the command
REFINEMENTS = {"falling_ratio": Free(1.2, 0.2, 10, 1), "bend": Free(0, -1, 1, 0.3)}
SIGNIFICANCE = 1.5  # a refinement is kept if it is this many times its own uncertainty
# A logged throttle may be from before the firmware makes up for the battery, or after: the exponent of the voltage
# is anywhere from 0 to 1. A few flights tell it poorly, as their levels also scatter with the battery's weight.
EXPONENT, EXPONENT_DEVIATION, LEVEL_SCATTER = 0.5, 12**-0.5, 0.02


class SideEffects(NamedTuple):
    """What changes the force along body z, other than the commands."""

    drag: float = 0.0  # 1/s
    lift: float = 0.0  # 1/m: translational lift, per squared speed across the rotors
    fade: float = 0.0  # m/s³, as the motors warm up, and as a battery that is not logged runs down

    @classmethod
    def of(cls, values: Values) -> SideEffects:
        return cls(*(values.get(name, 0.0) for name in cls._fields))

    def force(self, motion: Motion) -> np.ndarray:
        forward, left, up = np.zeros((3, 1)) if motion.velocity is None else motion.velocity
        return self.lift * (forward**2 + left**2) - self.drag * up - self.fade * (motion.time - motion.time.mean())


@dataclass(frozen=True)
class Thrust:
    motors: Motors
    side_effects: SideEffects
    level: float  # g, at the usual command and voltage
    voltage: float | None  # the usual one
    voltage_exponent: float  # between flights, the command is multiplied by the voltage to this power
    levels: list[float]  # of the motions that were fitted, at the usual voltage
    fit: Fit | None  # None where thrust does not vary enough, and `motors` are assumed
    level_spread: float = 0.0  # as a share, from what is not known of the motors
    lag_doubt: float = 0.0  # s, by which an uneven lag would move the rising one

    def predict(self, motion: Motion) -> np.ndarray:
        """m/s² along body z, in any flight of this drone."""
        level = self.level * _voltage_ratio(motion, self.voltage) ** (2 * self.motors.slope * self.voltage_exponent)
        return GRAVITY * level * self.motors.thrusts(motion).mean(axis=0) + self.side_effects.force(motion)

    def predict_at_its_level(self, motion: Motion) -> np.ndarray:
        return _at_its_level(self.motors, self.side_effects, motion)[0]

    def r_squared(self, motions: Sequence[Motion], own_levels: bool = False) -> float:
        predict = self.predict_at_its_level if own_levels else self.predict
        return r_squared(*np.hstack([(predict(each), each.force[2]) for each in motions]))


def timing(motions: Sequence[Motion], lag: float) -> dict[str, Free]:
    """A command may have been logged up to a period after it was given."""
    period = max(each.period for each in motions)
    return {"lag": Free(lag, 0, MAX_LAG, 0.05), "delay": Free(0, -period, MAX_DELAY, 0.01)}


def with_values(motors: Motors, values: Values) -> Motors:
    return replace(motors, **{name: value for name, value in values.items() if hasattr(motors, name)})


def fit_thrust(motions: Sequence[Motion], assumed: Motors, is_throttle: bool) -> Thrust:
    """What the data do not decide stays as in `assumed`."""
    unfitted, assumed = assumed, replace(assumed, bend=0.0)  # a fitted curve bends only if the data show it
    forces = [filtered(each.force[2], each, BAND) for each in motions]
    measured = np.hstack(forces)

    def predict(values: Values) -> np.ndarray:
        motors, side_effects = with_values(assumed, values), SideEffects.of(values)
        parts = [filtered(_at_its_level(motors, side_effects, each)[0], each, BAND) for each in motions]
        return np.hstack([part + trimmed_mean(force - part) for part, force in zip(parts, forces, strict=True)])

    def fitted(free: Mapping[str, Free], start: Values) -> Fit:
        moved = {name: each._replace(start=start.get(name, each.start)) for name, each in free.items()}
        return robust_fit(predict, measured, moved, seconds_of(motions))

    free = timing(motions, 0.0)
    if is_throttle:
        free |= {"slope": Free(assumed.slope, 0.02, 3, 0.5), "fade": Free(0, 0, 0.05, 0.01)}
    if any(each.velocity is not None for each in motions):
        free |= {"drag": Free(0.1, 0, 5, 0.5), "lift": Free(0, 0, 0.2, 0.02)}
    if any(each.voltage for each in motions):
        free["charge_exponent"] = Free(EXPONENT, 0, 1, 0.5)
    starts = [{name: each.start for name, each in free.items()} | {"lag": lag} for lag in (0.003, 0.02, 0.05, 0.12)]
    fit = fitted(free, min(starts, key=lambda start: np.abs(predict(start) - measured).mean()))

    fullest = fit
    for name, parameter in REFINEMENTS.items():
        lag = with_values(assumed, fit.values).whole_lag
        if fit.r_squared > TRUSTED_FIT and (is_throttle if name == "bend" else lag > 0.005):
            start = fit.values if name == "bend" else fit.values | {"lag": min(lag, MAX_LAG), "delay": 0.0}
            refined = fitted(free | {name: parameter}, start)
            change = abs(refined.values[name] - getattr(assumed, name))
            if change > max(0.1 * parameter.size, SIGNIFICANCE * refined.spread(itemgetter(name))):
                fit, free = refined, free | {name: parameter}
            if fit is refined or name == "falling_ratio":
                fullest = refined

    slope, slope_spread = fit.values.get("slope", 1), fit.spread(lambda each: each.get("slope", 1))
    if fit.r_squared < TRUSTED_FIT or slope_spread > 0.4 * slope:
        return with_levels(motions, unfitted, SideEffects(), None)
    thrust = with_levels(motions, with_values(assumed, fit.values), SideEffects.of(fit.values), fit)

    # A longer falling lag raises the mean thrust of varying commands, so one that was not kept still adds doubt.
    def level(values: Values) -> float:
        return _at_its_level(with_values(assumed, values), SideEffects.of(values), motions[0])[1]

    spread = abs(level(fullest.values) - level(fit.values)) + fullest.spread(level)
    lag_doubt = abs(with_values(assumed, fullest.values).whole_lag - thrust.motors.whole_lag)
    return replace(thrust, level_spread=spread / thrust.level, lag_doubt=lag_doubt)


def with_levels(motions: Sequence[Motion], motors: Motors, side_effects: SideEffects, fit: Fit | None) -> Thrust:
    """The level at the usual voltage, and how it goes with a flight's voltage."""
    voltages = [each.voltage for each in motions if each.voltage]
    voltage = float(np.median(voltages)) if voltages else None
    levels = np.log([_at_its_level(motors, side_effects, each)[1] for each in motions])
    effects = 2 * motors.slope * np.log([_voltage_ratio(each, voltage) for each in motions])
    weights = np.array([len(each.time) * each.period for each in motions])
    weights *= len({each.name for each in motions}) / weights.sum()  # a log counts once
    x, y = (each - np.average(each, weights=weights) for each in (effects, levels))
    prior = (LEVEL_SCATTER / EXPONENT_DEVIATION) ** 2
    exponent = float((weights @ (x * y) + prior * EXPONENT) / (weights @ (x * x) + prior))
    levels -= exponent * effects
    level = float(np.exp(np.average(levels, weights=weights)))
    return Thrust(motors, side_effects, level, voltage, exponent, np.exp(levels).tolist(), fit)


def _at_its_level(motors: Motors, side_effects: SideEffects, motion: Motion) -> tuple[np.ndarray, float]:
    """The predicted force, and the level at which it is mostly the measured one."""
    thrust, carried = GRAVITY * motors.thrusts(motion).mean(axis=0), side_effects.force(motion)
    level = float((motion.force[2] - carried).mean() / (thrust.mean() + 1e-9))
    level += trimmed_mean(filtered(motion.force[2] - carried - level * thrust, motion, BAND)) / (thrust.mean() + 1e-9)
    level = max(level, 1e-3)
    return level * thrust + carried, level


def _voltage_ratio(motion: Motion, usual: float | None) -> float:
    return motion.voltage / usual if motion.voltage and usual else 1.0
