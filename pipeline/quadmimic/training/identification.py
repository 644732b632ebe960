"""Fitting an airframe to flight logs.

Logs hold no mass and no inertia, only accelerations. So the base airframe's mass and geometry are kept,
and the thrust and inertia are set to give the accelerations that were measured.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import optimize, signal

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import to_toml
from quadmimic.control.dslpid import RPM_AT_ZERO_PWM, RPM_PER_PWM
from quadmimic.dataset.logs.cleaning import read_flights
from quadmimic.dataset.logs.importing import resample
from quadmimic.dataset.logs.reading import Log, Say
from quadmimic.maths import ARRAYS, add, cross, length, multiply, scale
from quadmimic.physics.airframe import GRAVITY, Airframe, Uncertainty, load_airframe, substeps
from quadmimic.physics.rotations import frame, to_body
from quadmimic.physics.twin import DAMPING

FULL_PWM = 65_535
MAX_LAG = 0.2  # s
BAND = (0.5, 8.0)  # Hz. Below it a closed loop's commands answer slow disturbances; above it is noise.
CHARGE_SECONDS = 1.0  # of smoothing, which parts the battery's charge from its sag under each command
TRUSTED_FIT = 0.8  # R² from which a torque gain is taken for more than feedback's echo
MIN_SPEED = 0.05  # m/s, root mean square, to see drag at
WIDE = Uncertainty(thrust=0.3, torque=0.5, motor_lag=0.05, drag=1.0)


class Motion(NamedTuple):
    """One stretch of flight. Each column is the mean over one period of the log."""

    period: float  # s
    drive: np.ndarray  # [rotors, rows], rpm or PWM
    charge: np.ndarray  # [1, rows]: the battery's slow voltage over its usual one
    force: np.ndarray  # [3, rows], m/s², body: specific force, less the simulator's own damping
    velocity: np.ndarray  # [3, rows], m/s, body
    rates: np.ndarray  # [3, rows], rad/s, body
    angular_acceleration: np.ndarray  # [3, rows], likewise less damping


@dataclass(frozen=True)
class Thrust:
    """Specific force along body z = mean over rotors of (offset + slope × lagged drive)², less drag.

    The drive is first multiplied by the battery's charge to the power `charge_exponent`.
    """

    offset: float
    slope: float
    lag: float  # s
    drag: float  # 1/s
    charge_exponent: float = 0.0

    def speeds_squared(self, motion: Motion) -> np.ndarray:
        """[rotors, rows], in m/s². The lag is stepped at the physics rate, as the twin steps it."""
        count = substeps(max(1, round(1 / motion.period)))
        command = np.repeat(
            self.offset + self.slope * motion.drive * motion.charge**self.charge_exponent, count, axis=1
        )
        speeds = _lagged(command, motion.period / count, self.lag).reshape(len(command), -1, count)
        return np.einsum("rsp,rsp->rs", speeds, speeds) / count  # `mean` is slow over so short an axis

    def predict(self, motion: Motion) -> np.ndarray:
        return self.speeds_squared(motion).mean(axis=0) - self.drag * motion.velocity[2]


@dataclass(frozen=True)
class Identified:
    airframe: Airframe
    thrust: Thrust
    findings: list[str]

    def toml(self) -> str:
        comments = "".join(f"# {line}\n" for line in ("From `quadmimic identify`.", *self.findings))
        return comments + to_toml(self.airframe.as_table())


def identify_logs(
    paths: Sequence[str | Path],
    base: str | Path = "cf2x",
    map_source: str | Path | None = None,
    say: Say = lambda line: None,
) -> Identified:
    airframe = load_airframe(base)
    logs = [stretch for stretches in read_flights(paths, airframe, map_source, say) for stretch in stretches]
    if len({(log.in_pwm, log.battery is None) for log in logs}) > 1:
        raise QuadmimicError(
            "These logs differ in their motors' unit or in having the battery. Identify each kind apart."
        )
    return identify(motions_of(logs), airframe, logs[0].in_pwm)


def motions_of(logs: Sequence[Log]) -> list[Motion]:
    batteries = [log.battery for log in logs if log.battery is not None and log.in_pwm]
    usual_voltage = float(np.median(np.concatenate(batteries))) if batteries else None
    return [_motion(resample(log, 1 / log.period), usual_voltage) for log in logs]


def fit_thrust(motions: Sequence[Motion], in_pwm: bool) -> Thrust:
    unit = np.sqrt(GRAVITY) / np.median(np.hstack([motion.drive for motion in motions]))

    def model(values: np.ndarray) -> Thrust:
        return Thrust(values[0] * in_pwm, values[1] * unit, values[2] * MAX_LAG, values[3], values[4])

    def residuals(values: np.ndarray) -> np.ndarray:
        errors = np.concatenate(
            [_unsettled_dropped(model(values).predict(each) - each.force[2], each) for each in motions]
        )
        return np.append(errors, 1e-3 * values[[0, 4]])  # settles these where the data do not

    bounds = ([-3, 0.05, 0, 0, 0], [3, 3, 1, 5, 2])
    # A chattering controller's commands also fit a long lag, so a short one is tried too.
    fits = [optimize.least_squares(residuals, [0, 1, lag, 0.1, 0.5], bounds=bounds) for lag in (0.005, 0.15)]
    return model(min(fits, key=lambda fit: fit.cost).x)


def r_squared(predicted: np.ndarray, measured: np.ndarray) -> float:
    """0 for a signal that does not move."""
    return float(1 - (np.mean((measured - predicted) ** 2) + 1e-9) / (measured.var() + 1e-9))


def thrust_r_squared(thrust: Thrust, motions: Sequence[Motion]) -> float:
    pairs = [
        (_unsettled_dropped(thrust.predict(each), each), _unsettled_dropped(each.force[2], each)) for each in motions
    ]
    return r_squared(*np.hstack(pairs))


def identify(motions: Sequence[Motion], base: Airframe, in_pwm: bool) -> Identified:
    """The spread between fits to parts of the data gives the uncertainties."""
    parts = _parts(motions)
    thrust, thrusts = fit_thrust(motions, in_pwm), [fit_thrust([part], in_pwm) for part in parts]
    fit, hover = thrust_r_squared(thrust, motions), (np.sqrt(GRAVITY) - thrust.offset) / thrust.slope
    spread = {"thrust": 2 * np.std([(each.offset + each.slope * hover) ** 2 / GRAVITY for each in thrusts])}
    findings = [
        f"Not determined: mass and geometry, as logs hold only accelerations. Kept the base's {base.mass:g} kg.",
        f"Thrust: hovers at {hover:,.0f} {'PWM' if in_pwm else 'rpm'}, ± {spread['thrust']:.1%} in thrust; "
        f"R² {fit:.2f} along body z.",
    ]
    if fit > 0.3:
        spread["motor_lag"] = 2 * np.std([each.lag for each in thrusts])
        findings.append(f"Motor lag, with any delay: {1000 * thrust.lag:.1f} ± {1000 * spread['motor_lag']:.1f} ms.")
    else:
        offset = np.sqrt(GRAVITY) * RPM_AT_ZERO_PWM / (RPM_AT_ZERO_PWM + RPM_PER_PWM * hover) * in_pwm
        thrust = Thrust(offset, (np.sqrt(GRAVITY) - offset) / hover, base.motor_lag, base.linear_drag[2])
        spread["motor_lag"] = WIDE.motor_lag
        findings.append(
            "Not determined: motor lag and the thrust curve's slope, as thrust hardly varies. Kept the base's."
        )

    changes: dict = {"motor_lag": round(thrust.lag, 5)}
    if in_pwm:  # rotor speed was not measured, so the base's coefficient says what an rpm is
        rpm = base.hover_rpm / np.sqrt(GRAVITY)
        changes["pwm_to_rpm"] = (float(rpm * thrust.offset), float(rpm * thrust.slope))
        changes["max_rpm"] = float(rpm * (thrust.offset + thrust.slope * FULL_PWM))
        if any((each.charge != 1).any() for each in motions):
            findings.append(f"The map is for the usual charge; PWM counts as voltage^{thrust.charge_exponent:.2f}.")
        findings.append(f"Full PWM gives {(changes['max_rpm'] / base.hover_rpm) ** 2:.2f} times the weight.")
    else:
        factor = float(thrust.slope**2 * base.hover_rpm**2 / GRAVITY)
        changes |= {name: factor * getattr(base, name) for name in ("thrust_coefficient", "torque_coefficient")}
        changes["max_rpm"] = max(base.max_rpm, max(float(each.drive.max()) for each in motions))

    changes["linear_drag"], spread["drag"] = _drag(motions, parts, [thrust, *thrusts], base, findings)
    changes["inertia"], spread["torque"] = _inertia(motions, parts, thrust, base, findings)
    uncertainty = Uncertainty(
        **{name: round(float(min(value, getattr(WIDE, name))), 4) for name, value in spread.items()}
    )
    try:
        return Identified(replace(base, **changes, uncertainty=uncertainty), thrust, findings)
    except QuadmimicError as error:
        raise QuadmimicError(
            f"The logs give an impossible airframe; check their units and --airframe. {error}"
        ) from None


def _drag(
    motions: Sequence[Motion], parts: Sequence[Motion], thrusts: Sequence[Thrust], base: Airframe, findings: list[str]
) -> tuple[tuple, float]:
    """`thrusts` are the fits to all the motions, and then to each part."""
    speeds = np.hstack([each.velocity for each in motions]).std(axis=1)
    horizontal = [_horizontal_drag(some) for some in (motions, *([part] for part in parts))]
    drags, shares = [], []
    for name, (drag, *of_parts), speed, stock in (
        ("horizontal", horizontal, speeds[:2].max(), base.linear_drag[0]),
        ("vertical", [each.drag for each in thrusts], speeds[2], base.linear_drag[2]),
    ):
        spread = 2 * float(np.std(of_parts))
        determined = speed > MIN_SPEED and spread < drag and drag > 0.01
        findings.append(
            f"Drag, {name}: {drag:.3f} ± {spread:.3f}/s."
            if determined
            else f"Not determined: {name} drag, as the logs show none plainly. Kept the base's."
        )
        drags.append(round(drag, 4) if determined else stock)
        shares.append(spread / max(drag, 1e-3) if determined else WIDE.drag)
    return (drags[0], *drags), shares[0]


def _horizontal_drag(motions: Sequence[Motion]) -> float:
    velocity, force, (p, q) = (
        np.hstack([getattr(each, name)[:2] for each in motions]) for name in ("velocity", "force", "rates")
    )
    # Thrust leaks sideways while the body turns if the attitude is logged a moment off, and always if a sensor tilts.
    causes = [(each - each.mean(axis=1, keepdims=True)).ravel() for each in (-velocity, np.array([q, -p]))]
    return max(0.0, float(np.linalg.lstsq(np.transpose(causes), force.ravel(), rcond=None)[0][0]))


def _inertia(
    motions: Sequence[Motion], parts: Sequence[Motion], thrust: Thrust, base: Airframe, findings: list[str]
) -> tuple[tuple, float]:
    inertia = np.array(base.inertia)
    for _ in range(3):  # the gyroscopic term needs the other axes' inertia
        fitted, fits = _fit_inertia(motions, thrust, base, inertia)
        trusted = (fits > TRUSTED_FIT) & (fitted > 0)
        inertia = np.where(trusted, fitted, base.inertia)
    spreads = 2 * np.std([inertia / _fit_inertia([part], thrust, base, inertia)[0] for part in parts], axis=0)
    for axis, name in enumerate(("roll", "pitch", "yaw")):
        gain = f"{base.inertia[axis] / fitted[axis]:.2f} times the base's torque per inertia, R² {fits[axis]:.2f}"
        findings.append(
            f"Torque in {name}: {gain}, ± {spreads[axis]:.1%}."
            if trusted[axis]
            else f"Not determined: torque in {name} ({gain}), as closed-loop logs mislead. "
            f"Kept the base's, ± {WIDE.torque:.0%}."
        )
    return tuple(inertia.tolist()), float(np.where(trusted, spreads, WIDE.torque).max())


def _fit_inertia(
    motions: Sequence[Motion], thrust: Thrust, base: Airframe, inertia: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each axis's inertia and R², within the band where commands cause the motion and do not just answer it."""
    pairs = []
    for motion in motions:
        newtons = thrust.speeds_squared(motion) * base.mass / len(base.rotors)
        rates = tuple(motion.rates)
        torque = np.array(base.allocation[1:]) @ newtons - cross(rates, multiply(rates, tuple(inertia)))
        band = signal.butter(
            2, (BAND[0], min(BAND[1], 0.4 / motion.period)), "bandpass", fs=1 / motion.period, output="sos"
        )
        pairs.append(
            signal.sosfiltfilt(band, _unsettled_dropped(np.array([torque, motion.angular_acceleration]), motion))
        )
    torque, acceleration = np.concatenate(pairs, axis=-1)
    gains = (torque * acceleration).sum(axis=1) / ((torque**2).sum(axis=1) + 1e-40) + 1e-30
    return 1 / gains, np.array(list(map(r_squared, gains[:, None] * torque, acceleration)))


def _motion(log: Log, usual_voltage: float | None) -> Motion:
    period, count = log.period, substeps(max(1, round(1 / log.period)))

    def within(values: np.ndarray, share: float) -> np.ndarray:
        return values[..., :-1] + share * np.diff(values, axis=-1)

    # Forces act from the start of each physics step, so a period's mean is a little before its middle.
    mean = 0.5 - 0.5 / count
    velocity, rates = tuple(within(log.states[7:10], mean)), tuple(within(log.states[10:], mean))
    quaternion = within(log.states[3:7], mean)
    axes = frame(tuple(quaternion / np.linalg.norm(quaternion, axis=0)))
    if log.specific_force is None:
        force = to_body(axes, add(tuple(np.diff(log.states[7:10]) / period), (0.0, 0.0, GRAVITY)))
    else:
        force = tuple(within(log.specific_force, 0.5))
    # Both simulators damp every body; that much of the real drag is there already.
    force = add(force, scale(to_body(axes, velocity), DAMPING * (1 + length(ARRAYS, velocity))))
    turning = add(tuple(np.diff(log.states[10:]) / period), scale(rates, DAMPING * (1 + length(ARRAYS, rates))))
    charge = np.ones((1, len(log.time)))
    if usual_voltage is not None and log.battery is not None:
        charge = _lagged(log.battery[None] / usual_voltage, period, CHARGE_SECONDS)
    moving = map(np.array, (force, to_body(axes, velocity), rates, turning))
    return Motion(period, log.motors[:, :-1], charge[:, :-1], *moving)


def _lagged(values: np.ndarray, dt: float, lag: float) -> np.ndarray:
    kept = np.exp(-dt / max(lag, 1e-9))
    return signal.lfilter([1 - kept], [1, -kept], values, zi=kept * values[:, :1])[0]


def _unsettled_dropped(values: np.ndarray, motion: Motion) -> np.ndarray:
    """Without the first rows, where the rotors' speed still depends on commands from before the log."""
    return values[..., round(MAX_LAG / motion.period) :]


def _parts(motions: Sequence[Motion]) -> list[Motion]:
    """The flights, or their halves where there are too few to compare."""
    if len(motions) >= 4:
        return list(motions)
    return [
        Motion(motion.period, *(np.array_split(values, 2, axis=1)[half] for values in motion[1:]))
        for motion in motions
        for half in range(2)
    ]
