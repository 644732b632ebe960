"""From estimates to an airframe, with a line on each thing that was found or assumed.

Logs hold accelerations, and no mass or inertia. So the base airframe's mass is kept, and the thrust and the inertia
are set to give the accelerations that were measured.
"""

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
from quadmimic.logs.layouts import layout_of
from quadmimic.logs.records import Layout
from quadmimic.physics.airframe import GRAVITY, Airframe, Uncertainty
from quadmimic.physics.pwm import FULL_PWM, PwmLine

WIDE = Uncertainty(thrust=0.3, torque=0.5, motor_lag=0.05, drag=1.0)  # of what is not determined
MAX_TORQUE_SPREAD = 0.75
THRUST_ERROR, ACCELEROMETER_ERROR, DRAG_ERROR = 0.005, 0.02, 0.03  # shares, however well they fit
NO_LAG = 0.003  # s
UNEVEN = 0.1  # share by which a falling lag must differ, to be written
NO_DRAG, USUAL_DRAG, MAX_DRAG = 0.03, 1.0, 10.0  # 1/s
MAX_LIFT = 25.0  # thrust over weight; no drone has more
YAW_INERTIA = (1.0, 2.2)  # over the mean of the other two; a flat body has 2


def rebuilt(base: Airframe, layout: Layout, mass: float) -> Airframe:
    """The base with these rotors and this mass, and as much thrust and torque for its weight and inertia."""
    if (layout, mass) == (layout_of(base), base.mass):
        return base
    rotors, heavier = np.array(layout.rotors), mass / base.mass
    longer = np.linalg.norm(rotors, axis=1).mean() / np.linalg.norm(base.rotors, axis=1).mean()
    if not layout.to_scale:
        rotors, longer = rotors / longer, 1.0
    stronger = heavier * len(base.rotors) / len(rotors)
    return replace(
        base,
        mass=mass,
        rotors=tuple(map(tuple, (rotors.round(6) + 0.0).tolist())),
        spins=layout.spins,
        inertia=tuple(float(each * heavier * longer) for each in base.inertia),  # type: ignore[arg-type]
        thrust_coefficient=base.thrust_coefficient * stronger,
        torque_coefficient=float(base.torque_coefficient * stronger * longer),
        rotor_drag=tuple(each * stronger for each in base.rotor_drag),  # type: ignore[arg-type]
    )


class Assembly:
    """Each step changes some of the base's values, states their uncertainty, and says what it did."""

    def __init__(self, found: Estimates, base: Airframe, base_fits_speeds: bool, hover_rpm: float | None) -> None:
        """`hover_rpm` is from tachometers beside the commands, if the logs have them."""
        self._found, self._base = found, base
        self._changes: dict[str, Any] = {}
        self._spreads: dict[str, float] = {}
        self.findings: list[str] = []
        hover = self._hover()
        if found.drive.is_throttle:
            self._throttle(hover, hover_rpm)
        else:
            self._speeds(hover, base_fits_speeds)
        self._lag()
        self._torque()
        self._drag()

    def airframe(self) -> Airframe:
        uncertainty = Uncertainty(**{name: round(float(spread), 4) for name, spread in self._spreads.items()})
        return replace(self._base, **self._changes, uncertainty=uncertainty)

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

    def _throttle(self, hover: float, measured_rpm: float | None) -> None:
        thrust, base = self._found.thrust, self._base
        throttles = np.linspace(0, 1, 101)
        lifts = thrust.level * thrust.motors.steady(throttles)
        if not 1 < lifts[-1] < MAX_LIFT:
            raise QuadmimicError(
                f"full throttle would give {lifts[-1]:.3g} times the weight. Check motor_unit and motor_range, "
                "and that the drone takes off."
            )
        self._tell_full_throttle(float(lifts[-1]))

        rpm = measured_rpm or base.hover_rpm
        self.findings.append(
            f"Rotor speed: {rpm:,.0f} rpm at hover, by the tachometers."
            if measured_rpm
            else f"Not determined: rotor speed, as no tachometer is logged. Took {rpm:,.0f} rpm for hover: drive the "
            "motors by throttle, through thrust_curve, or by thrust and body rates."
        )
        step = 0.01 * hover
        above, below = rpm * np.sqrt(thrust.level * thrust.motors.steady(hover + np.array([step, -step])))
        per_throttle = float(above - below) / (2 * step)
        # The quadratic is exact from where the rotors start to lift.
        lifting = throttles >= max(0.0, thrust.motors.usual * (1 - 1 / thrust.motors.slope))
        curve = np.polynomial.polynomial.polyfit(throttles[lifting], lifts[lifting], 2)
        self._changes["thrust_curve"] = tuple(curve.round(6).tolist())
        self._changes["pwm_to_rpm"] = tuple(PwmLine(rpm - per_throttle * hover, per_throttle / FULL_PWM))
        self._set_speeds(rpm, rpm * float(np.sqrt(lifts[-1])))

    def _tell_full_throttle(self, lift: float) -> None:
        thrust, drive = self._found.thrust, self._found.drive
        line = f"throttle{f', {drive.shown(1)},' * (drive.high > 1)} gives {lift:.2f} times the weight"
        if not thrust.fit:
            self.findings.append(
                f"Not determined: the thrust curve's slope, as thrust hardly varies. With a usual one: full {line}."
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

    def _speeds(self, hover: float, base_fits: bool) -> None:
        base, drives = self._base, np.hstack([each.drive for each in self._found.motions])
        highest = float(np.quantile(drives, 0.9999))
        at_top, near_top = np.mean(drives > 0.9999 * highest), np.mean(drives > 0.99 * highest)
        saturated = at_top > max(0.002, 0.4 * near_top)  # a smooth peak spends a tenth of its time so near its top
        if saturated and highest > 1.1 * hover and not self._found.drive.measured:
            top, source = highest, f"The commands saturate at {highest:,.0f} rpm"
        else:
            stock = base.max_rpm if base_fits and base.max_rpm > 1.1 * hover else hover * base.max_rpm / base.hover_rpm
            top = max(stock, highest)
            source = f"Not determined: the top speed, as the logs never reach it. Took {top:,.0f} rpm"
        self.findings.append(f"{source}, which gives {(top / hover) ** 2:.2f} times the weight.")
        self._set_speeds(hover, top)

    def _set_speeds(self, hover: float, top: float) -> None:
        factor = (self._base.hover_rpm / hover) ** 2
        self._changes["max_rpm"] = top
        self._changes |= {
            name: factor * getattr(self._base, name) for name in ("thrust_coefficient", "torque_coefficient")
        }

    def _lag(self) -> None:
        found, base = self._found, self._base
        if found.drive.measured:
            cause = "measured speeds show none"
        elif found.torques is None:
            cause = f"motors at {1 / max(each.period for each in found.motions):.3g} Hz are too slow to show it"
        elif found.lag is None:
            cause = "the commands hardly vary, or explain too little of the motion"
        elif found.lag.motors.whole_lag < NO_LAG and not found.drive.is_throttle:
            cause = "these speeds act at once: they are measured, or from a simulator without lag"
        else:
            self._set_lag(found.lag)
            return
        self._spreads["motor_lag"] = max(WIDE.motor_lag, base.motor_lag)
        self.findings.append(f"Not determined: motor lag, as {cause}. Kept the base's {1000 * base.motor_lag:.0f} ms.")

    def _set_lag(self, lag: Lag) -> None:
        rising, excess = lag.motors.whole_lag, lag.motors.falling_ratio - 1
        falling = min(rising + excess * lag.motors.lag, 1.0) if abs(excess) > UNEVEN else 0.0
        self._changes |= {"motor_lag": round(rising, 5), "falling_lag": round(falling, 5)}
        self._spreads["motor_lag"] = min(lag.spread, 1.0)
        self.findings.append(
            f"Motor lag, with any delay: {1000 * rising:.1f} ± {1000 * lag.spread:.1f} ms, from the {lag.source}"
            + (f"; {1000 * falling:.0f} ms while a rotor slows down." if falling else ".")
        )

    def _torque(self) -> None:
        factors, spreads = zip(*map(self._axis, range(len(AXES))), strict=True)
        self._spreads["torque"] = max(spreads)
        if set(factors) != {1.0}:
            roll, pitch, yaw = np.divide(self._base.inertia, factors).tolist()
            # Yaw shows only the rotors' twist over the inertia, so the twist gives way to keep the inertia possible.
            possible = float(np.clip(yaw, *np.multiply(YAW_INERTIA, (roll + pitch) / 2)))
            self._changes["torque_coefficient"] *= possible / yaw
            self._changes["inertia"] = (roll, pitch, possible)

    def _axis(self, axis: int) -> tuple[float, float]:
        """The torque per inertia over the base's, and its uncertainty."""
        base, torques, name = self._base, self._found.torques, AXES[axis]
        if torques is None:
            self.findings.append(
                f"Not determined: torque in {name}, as the motors are logged too slowly. Kept the base's."
            )
            return 1.0, WIDE.torque
        torque, per_inertia = torques[axis], base.mass * GRAVITY / len(base.rotors) / base.inertia[axis]
        twist = base.torque_coefficient / base.thrust_coefficient
        stock = self._found.thrust.level * per_inertia * (twist if name == "yaw" else 1.0)  # the base's gain
        if not torque.is_determined:
            factor = float(np.clip(stock, *torque.allowed)) / stock
            taken = (
                "Kept the base's" if factor == 1 else f"Took {factor:.2f} times the base's, the nearest that they allow"
            )
            self.findings.append(
                f"Not determined: torque in {name}, as the commands explain too little of the turning "
                f"(R² {torque.r_squared:.2f}). {taken}."
            )
            return factor, WIDE.torque
        # The slope says how much thrust a change of throttle is, and the gain rests on that.
        factor, spread = torque.gain / stock, torque.spread + self._slope_spread()
        turning = 0.01 * factor * per_inertia * np.abs(base.allocation[1 + axis]).sum()
        self.findings.append(
            f"Torque in {name}: {turning:.3g} rad/s² for 1% of each rotor's thrust, ± {spread:.1%}; "
            f"R² {torque.r_squared:.2f}; {factor:.2f} times the base's."
        )
        return factor, min(spread, MAX_TORQUE_SPREAD)

    def _slope_spread(self) -> float:
        fit = self._found.thrust.fit
        if not self._found.drive.is_throttle:
            return 0.0
        return fit.spread(lambda each: each["slope"]) / fit.values["slope"] if fit else WIDE.thrust

    def _drag(self) -> None:
        found, (across, _, along) = self._found, self._base.linear_drag
        climbing = found.thrust.fit if moving(found.motions, slice(2, 3)) else None
        across, across_spread = self._one_drag("horizontal", found.drag, "gain", across)
        along, along_spread = self._one_drag("vertical", climbing, "drag", along)
        self._changes["linear_drag"] = tuple(round(each, 4) for each in (across, across, along))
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
        self.findings.append(f"Not determined: {name} drag, as the logs {cause}. Kept the base's.")
        return stock, WIDE.drag
