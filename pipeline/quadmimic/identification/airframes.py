"""From estimates to the keys of an airframe file, with a line on each thing that was found or left out.

Logs hold accelerations, and no mass or inertia. So thrust is written as the hover throttle or speed, and torque as
authority. Neither depends on the drone's size.
"""

import math
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import optimize

from quadmimic.base.errors import QuadmimicError
from quadmimic.identification.drag import moving
from quadmimic.identification.estimates import Estimates, Lag
from quadmimic.identification.regression import Fit
from quadmimic.identification.torque import AXES
from quadmimic.logs.resampling import MAX_LIFT
from quadmimic.physics import typical
from quadmimic.physics.airframe import UNSTATED_LAG, Airframe, Uncertainty, rounded
from quadmimic.physics.pwm import FULL_PWM, PwmLine

WIDE = Uncertainty(thrust=0.3, torque=0.5, motor_lag=0.05, drag=1.0)  # of what is not determined
MAX_TORQUE_SPREAD = 0.75
USUAL_SPREAD = 0.3  # share by which any real drone may depart from its file
DEVIATIONS = 2.33  # standard deviations to either end of a 98% interval
THRUST_ERROR, ACCELEROMETER_ERROR, DRAG_ERROR = 0.005, 0.02, 0.03  # shares, however well they fit
NO_LAG = 0.003  # s
UNEVEN = 0.1  # share by which a falling lag must differ, to be written
NO_DRAG, USUAL_DRAG, MAX_DRAG = 0.03, 1.0, 10.0  # 1/s
LEAST_MARGIN = 1.1  # of a top speed over the hovering one


class FittedKeys:
    """Each step sets some keys, states their uncertainty, and says what it did."""

    def __init__(
        self, found: Estimates, keys: dict[str, Any], base: Airframe | None, hover_rpm: float | None, has_curve: bool
    ) -> None:
        """`keys` are those known before the fit. `hover_rpm` is by tachometers beside the commands, if there are any.

        `has_curve` says whether the thrust curve that the fit started from was stated, and not merely typical.
        """
        self._found, self._base, self._keys = found, base, dict(keys)
        self._spreads: dict[str, float] = {}
        self._prior: dict[str, float] = {}
        self.findings: list[str] = []
        hover = self._hover()
        if found.drive.is_throttle:
            self._throttle(hover, has_curve)
            self._rotor_speed(hover, hover_rpm)
        else:
            self._top_speed(hover)
        self._lag()
        self._torque()
        self._drag()

    def airframe(self) -> Airframe:
        uncertainty = {name: round(float(spread), 4) for name, spread in self._spreads.items()}
        keys = self._keys | {"uncertainty": uncertainty, "prior": self._prior}
        airframe = Airframe.from_table(keys)
        if self._base is None or {"mass", "inertia"} & set(self._base.assumed):
            return airframe
        # Yaw shows only the rotors' torque over the inertia, so the base says how that inertia stands to the others.
        (roll, pitch, _), (*tilt, yaw) = airframe.inertia, self._base.inertia
        return Airframe.from_table(keys | {"inertia": rounded((roll, pitch, (roll + pitch) * yaw / sum(tilt)))})

    def _instead(self, key: str, doubt: str) -> str:
        """Says what stands for a figure that the logs do not show. A base is only near, so its figure is doubted."""
        if key not in self._keys:
            return "Left out."
        self._prior[doubt] = getattr(typical.WITH_ARM, doubt)
        return "Kept the base's."

    def _doubt(self, name: str, spread: float) -> None:
        """A figure that is measured only roughly stays in doubt. `spread` is a share, at 98% confidence."""
        if spread > USUAL_SPREAD:
            self._prior[name] = max(self._prior.get(name, 0.0), round(math.log1p(spread) / DEVIATIONS, 2))

    def _hover(self) -> float:
        """The command that carries the weight, in still air and at the usual voltage."""
        thrust, motions = self._found.thrust, self._found.motions
        motors = thrust.motors

        def excess(command: float) -> float:
            return thrust.level * float(motors.steady(np.array(command))) - 1

        if not excess(0.4 * motors.usual) < 0 < excess(2 * motors.usual):
            raise QuadmimicError(f"the usual command gives {thrust.level:.2g} g, which is far from flight.")
        hover = optimize.brentq(excess, 0.4 * motors.usual, 2 * motors.usual)
        spread = THRUST_ERROR + ACCELEROMETER_ERROR * any(each.unchecked_accelerometer for each in motions)
        spread += 2 * np.std(thrust.levels, ddof=len(motions) > 1) + thrust.level_spread
        self._spreads["thrust"] = min(spread, WIDE.thrust)
        fit = f"; R² {thrust.fit.r_squared:.2f} along body z" if thrust.fit else ""
        self.findings.append(f"Thrust: hovers at {self._found.drive.shown(hover)}, ± {spread:.1%} in thrust{fit}.")
        if thrust.voltage:
            self.findings.append("That is at the logs' usual battery voltage.")
        return hover

    def _throttle(self, hover: float, has_curve: bool) -> None:
        thrust = self._found.thrust
        throttles = np.linspace(0, 1, 101)
        lifts = thrust.level * thrust.motors.steady(throttles)
        if not 1 < lifts[-1] < MAX_LIFT:
            raise QuadmimicError(
                f"full throttle would give {lifts[-1]:.3g} times the weight. "
                + self._found.origin.check("motor_unit and motor_range")
            )
        self._tell_full_throttle(float(lifts[-1]), has_curve)
        self._keys["hover_throttle"] = rounded(hover)
        self._keys.pop("thrust_curve", None)
        if thrust.fit or has_curve:
            self._keys["thrust_curve"] = rounded((thrust.level * thrust.motors.curve).coef)

    def _rotor_speed(self, hover: float, measured_rpm: float | None) -> None:
        base, rpm = self._base, measured_rpm
        if rpm:
            self.findings.append(f"Rotor speed: {rpm:,.0f} rpm at hover, by the tachometers.")
        else:
            rpm = base.hover_rpm if base and base.has_rotor_speeds else None
            self.findings.append(
                "Not determined: rotor speed, as no tachometer is logged. "
                + (
                    f"Took the base's {rpm:,.0f} rpm for hover, as a scale: drive the motors by throttle."
                    if rpm
                    else "The file's drone is commanded by throttle."
                )
            )
        self._keys.pop("pwm_to_rpm", None)
        if rpm:
            curve = self._found.thrust.motors.curve
            per_throttle = rpm * curve.deriv()(hover) / (2 * curve(hover))
            line = PwmLine(rpm - per_throttle * hover, per_throttle / FULL_PWM)
            self._keys |= {"hover_rpm": rounded(rpm), "pwm_to_rpm": rounded(line)}

    def _tell_full_throttle(self, lift: float, has_curve: bool) -> None:
        thrust, drive = self._found.thrust, self._found.drive
        line = f"throttle{f', {drive.shown(1)},' * (drive.high > 1)} gives {lift:.2f} times the weight"
        if not thrust.fit:
            curve = "the curve that the base or the autopilot states" if has_curve else "a typical curve"
            self.findings.append(
                f"Not determined: the thrust curve, as thrust hardly varies. With {curve}, full {line}."
            )
            return
        # Whatever the commands do not explain may have made the slope too low.
        slope, spread = thrust.motors.slope, self._slope_spread()
        least, most = (
            thrust.level * replace(thrust.motors, slope=each).steady(np.array(1.0))
            for each in (slope * (1 - spread), slope * (1 + spread) / thrust.fit.r_squared)
        )
        highest = max(float(np.quantile(each.drive, 0.999)) for each in self._found.motions)
        reach = f", going by the logs up to {drive.shown(highest)}" * (highest < 0.9)
        self.findings.append(f"Full {line} ({least:.2f} to {most:.2f}){reach}.")
        if thrust.motors.bend:
            self.findings.append("The thrust curve's bend is measured too.")

    def _top_speed(self, hover: float) -> None:
        base, drives = self._base, np.hstack([each.drive for each in self._found.motions])
        self._keys["hover_rpm"] = rounded(hover)
        highest = float(np.quantile(drives, 0.9999))
        at_top, near_top = np.mean(drives > 0.9999 * highest), np.mean(drives > 0.99 * highest)
        saturated = at_top > max(0.002, 0.4 * near_top)  # a smooth peak spends a tenth of its time so near its top
        never = "Not determined: the top speed, as the logs never reach it."
        if saturated and highest > LEAST_MARGIN * hover and not self._found.drive.measured:
            top, source = highest, f"The commands saturate at {highest:,.0f} rpm"
        elif base and "max_rpm" not in base.assumed:
            stock = base.max_rpm if base.max_rpm > LEAST_MARGIN * hover else hover * base.max_rpm / base.hover_rpm
            top = max(stock, highest)
            source = f"{never} Took {top:,.0f} rpm"
        elif (highest / hover) ** 2 > typical.THRUST_TO_WEIGHT:
            top, source = highest, f"{never} Took their highest, {highest:,.0f} rpm"
        else:
            self.findings.append(f"{never} Left out.")
            return
        self.findings.append(f"{source}, which gives {(top / hover) ** 2:.2f} times the weight.")
        self._keys["max_rpm"] = top

    def _lag(self) -> None:
        found = self._found
        if found.drive.measured:
            cause = "measured speeds show none"
        elif found.torques is None:
            cause = f"motors at {1 / max(each.period for each in found.motions):.3g} Hz are too slow to show it"
        elif found.lag is None:
            cause = "the commands hardly vary, or explain too little of the motion"
        elif found.lag.motors.whole_lag < NO_LAG and not (found.drive.is_throttle or found.origin.units_known):
            cause = "these speeds act at once: they are measured, or from a simulator without lag"
        else:
            self._set_lag(found.lag)
            return
        self._spreads["motor_lag"] = max(WIDE.motor_lag, self._keys.get("motor_lag", 0.0))
        self.findings.append(f"Not determined: motor lag, as {cause}. {self._instead('motor_lag', 'lag')}")

    def _set_lag(self, lag: Lag) -> None:
        rising, excess = lag.motors.whole_lag, lag.motors.falling_ratio - 1
        falling = min(rising + excess * lag.motors.lag, 1.0) if abs(excess) > UNEVEN else 0.0
        self._keys |= {"motor_lag": round(rising, 5), "falling_lag": round(falling, 5)}
        self._spreads["motor_lag"] = min(lag.spread, 1.0)
        self._doubt("lag", lag.spread / (rising + UNSTATED_LAG))
        self.findings.append(
            f"Motor lag, with any delay: {1000 * rising:.1f} ± {1000 * lag.spread:.1f} ms, from the {lag.source}"
            + (f"; {1000 * falling:.0f} ms while a rotor slows down." if falling else ".")
        )

    def _torque(self) -> None:
        torques, self._spreads["torque"] = self._found.torques, WIDE.torque
        if torques is None:
            self._instead("yaw_authority", "yaw")
            self.findings.append(
                "Not determined: torque in roll, pitch and yaw, as the motors are logged too slowly. "
                f"{self._instead('tilt_authority', 'tilt')} {self._found.origin.faster_motors}"
            )
            return
        # A gain is per rotor's thrust at the usual command, and authority is per the weight.
        layout = self._found.layout
        to_authority = layout.leverage() * len(layout.rotors) / self._found.thrust.level
        authority, spreads = {}, []
        for axis, torque, factor in zip(AXES, torques, to_authority, strict=True):
            if torque.is_determined:
                # The slope says how much thrust a change of throttle is, and the gain rests on that.
                authority[axis], spread = factor * torque.gain, torque.spread + self._slope_spread()
                spreads.append(min(spread, MAX_TORQUE_SPREAD))
                self._doubt("yaw" if axis == "yaw" else "tilt", spread)
                self.findings.append(
                    f"Torque in {axis}: an authority of {authority[axis]:.3g} rad/s², ± {spread:.1%}; "
                    f"R² {torque.r_squared:.2f}."
                )
        self._spreads["torque"] = max(spreads + [WIDE.torque] * (len(spreads) < len(AXES)))

        tilts = [authority[axis] for axis in AXES[:2] if axis in authority]
        for axis, torque in zip(AXES, torques, strict=True):
            if axis not in authority:
                doubt = "yaw" if axis == "yaw" else "tilt"
                has_twin = tilts and doubt == "tilt"
                instead = "Took the other axis's." if has_twin else self._instead(f"{doubt}_authority", doubt)
                self.findings.append(
                    f"Not determined: torque in {axis}, as the commands explain too little of the angular acceleration "
                    f"(R² {torque.r_squared:.2f}). {instead}"
                )
        if tilts:
            self._keys["tilt_authority"] = rounded((tilts[0], tilts[-1]))
        if "yaw" in authority:
            self._keys["yaw_authority"] = rounded(authority["yaw"])

    def _slope_spread(self) -> float:
        fit = self._found.thrust.fit
        if not self._found.drive.is_throttle:
            return 0.0
        return fit.spread(lambda each: each["slope"]) / fit.values["slope"] if fit else WIDE.thrust

    def _drag(self) -> None:
        found, (across, _, along) = self._found, self._keys.get("linear_drag", (0.0, 0.0, 0.0))
        climbing = found.thrust.fit if moving(found.motions, slice(2, 3)) else None
        across, across_spread = self._one_drag("horizontal", found.drag, "gain", across)
        along, along_spread = self._one_drag("vertical", climbing, "drag", along)
        self._keys["linear_drag"] = tuple(round(each, 4) for each in (across, across, along))
        self._spreads["drag"] = max(across_spread, along_spread if along else 0.0)

    def _one_drag(self, name: str, fit: Fit | None, key: str, stock: float) -> tuple[float, float]:
        """In 1/s, with its uncertainty as a share."""
        drag = fit.values[key] if fit else stock
        spread = fit.spread(itemgetter(key)) + DRAG_ERROR * abs(drag) if fit else np.inf
        most = drag + spread
        if most < NO_DRAG:
            self.findings.append(f"Drag, {name}: none beyond the damping that our simulators give any body.")
            return 0.0, 0.0
        if spread < drag < MAX_DRAG:
            self.findings.append(f"Drag, {name}: {drag:.3f} ± {spread:.3f}/s.")
            return drag, spread / drag
        if most < USUAL_DRAG and not stock and name == "horizontal":
            self.findings.append(
                f"Not determined: {name} drag, beyond that it is under {most:.2f}/s. Took half of that."
            )
            return most / 2, WIDE.drag
        has_velocity = any(each.velocity is not None for each in self._found.motions)
        cause = "show none plainly" if has_velocity else "have no velocity"
        self.findings.append(f"Not determined: {name} drag, as the logs {cause}.{" Kept the base's." * bool(stock)}")
        return stock, WIDE.drag
