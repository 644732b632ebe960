"""DSLPID behind the controller interface, and the files that hold other gains for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option, to_toml
from quadmimic.control.conventions import Conventions
from quadmimic.control.interface import Controller, checked_gravity
from quadmimic.control.law import Accelerated, Law
from quadmimic.control.pid.dslpid import PWM_RANGE, Gains, Pid
from quadmimic.control.tracking import ErrorLimits
from quadmimic.physics.airframe import GRAVITY, Airframe, load_airframe
from quadmimic.physics.pwm import CRAZYFLIE_PWM

SHIPPED_GAINS = Path(__file__).parent / "gains"
Triple = tuple[float, float, float]


@dataclass(frozen=True)
class PidTuning(Settings):
    """A gains file. Gains are the Crazyflie's, and are scaled to any other airframe."""

    position_p: Triple = option(Gains().position_p, "N/m")
    position_i: Triple = option(Gains().position_i, "N/(m·s)")
    position_d: Triple = option(Gains().position_d, "N·s/m")
    attitude_p: Triple = option(Gains().attitude_p, "PWM/rad")
    attitude_i: Triple = option(Gains().attitude_i, "PWM/(rad·s)")
    attitude_d: Triple = option(Gains().attitude_d, "PWM·s/rad")
    limited: bool = option(True, "whether errors are limited as a network's are, and it stays upright to descend")
    limits: ErrorLimits = option(ErrorLimits(), "")

    @property
    def gains(self) -> Gains:
        return Gains(*(getattr(self, name) for name in Gains._fields))

    def toml(self) -> str:
        return to_toml(self.as_table())


COEFFICIENTS = ("P_COEFF_FOR", "I_COEFF_FOR", "D_COEFF_FOR", "P_COEFF_TOR", "I_COEFF_TOR", "D_COEFF_TOR")  # as `Gains`


def _coefficients(name: str) -> Any:
    """One of upstream's gain arrays, which may be replaced or changed in place."""
    row = COEFFICIENTS.index(name)

    def assign(self: DSLPIDControl, values: ArrayLike) -> None:
        try:
            self._gains[row] = np.asarray(values, float).reshape(3)
        except TypeError, ValueError:
            raise QuadmimicError(f"{name} must be three numbers, not {values!r}.") from None

    return property(lambda self: self._gains[row], assign)


def _fixed(name: str, read: Callable[[DSLPIDControl], Any] | None = None) -> Any:
    """One of upstream's attributes that is read-only here, because setting it would have no effect."""

    def refuse(self: DSLPIDControl, _: Any) -> NoReturn:
        raise QuadmimicError(f"{name} cannot be set. The coefficients, GRAVITY and KF can, and reset() starts afresh.")

    return property(read, refuse)


class DSLPIDControl(Controller):
    """gym-pybullet-drones' DSLPID, without its kicks on the first step and where yaw crosses ±π.

    `gains` is "stock", "limited", "retuned", "agile", "robust", a TOML file or a `PidTuning`. As upstream, the
    coefficients, `GRAVITY` and `KF` may be changed at any time.
    """

    airframe: Airframe
    P_COEFF_FOR, I_COEFF_FOR, D_COEFF_FOR, P_COEFF_TOR, I_COEFF_TOR, D_COEFF_TOR = map(_coefficients, COEFFICIENTS)
    PWM2RPM_SCALE = _fixed("PWM2RPM_SCALE", lambda self: CRAZYFLIE_PWM.per_count)
    PWM2RPM_CONST = _fixed("PWM2RPM_CONST", lambda self: CRAZYFLIE_PWM.at_zero)
    MIN_PWM = _fixed("MIN_PWM", lambda self: PWM_RANGE[0])
    MAX_PWM = _fixed("MAX_PWM", lambda self: PWM_RANGE[1])
    MIXER_MATRIX = _fixed("MIXER_MATRIX", lambda self: self.airframe.mixer[:, 1:].copy())
    integral_pos_e, integral_rpy_e, last_rpy = map(_fixed, ("integral_pos_e", "integral_rpy_e", "last_rpy"))

    def __init_subclass__(cls) -> None:
        for name in ("_dslPIDPositionControl", "_dslPIDAttitudeControl"):
            if name in vars(cls):
                raise QuadmimicError(f"Our DSLPIDControl would never call {name}. Override computeControl instead.")

    def __init__(
        self,
        drone_model: Any = "cf2x",
        g: float = GRAVITY,
        *,
        gains: str | Path | PidTuning = "stock",
        airframe: Any = None,
        conventions: Conventions | None = None,
    ) -> None:
        airframe = load_airframe(drone_model if airframe is None else airframe)
        tuning = gains if isinstance(gains, PidTuning) else PidTuning.load(gains, "gains file", SHIPPED_GAINS)
        law = Pid.for_airframe(airframe, tuning.gains, tuning.limits if tuning.limited else None)
        self._tuning = tuning
        self._gains = [np.array(each, float) for each in tuning.gains]
        self.GRAVITY, self.KF = checked_gravity(g) * airframe.mass, airframe.thrust_coefficient
        self._built_from: tuple = ()
        super().__init__(law, Accelerated(law), airframe, conventions)

    GRAVITY: Any = None  # plain attributes here, where other controllers have properties
    KF: Any = None

    @property
    def tuning(self) -> PidTuning:
        """With the coefficients as they are now."""
        return self._tuning.overridden(dict(zip(Gains._fields, np.array(self._gains).tolist(), strict=True)))

    def setPIDCoefficients(
        self,
        p_coeff_pos: ArrayLike | None = None,
        i_coeff_pos: ArrayLike | None = None,
        d_coeff_pos: ArrayLike | None = None,
        p_coeff_att: ArrayLike | None = None,
        i_coeff_att: ArrayLike | None = None,
        d_coeff_att: ArrayLike | None = None,
    ) -> None:
        given = (p_coeff_pos, i_coeff_pos, d_coeff_pos, p_coeff_att, i_coeff_att, d_coeff_att)
        for name, values in zip(COEFFICIENTS, given, strict=True):
            if values is not None:
                setattr(self, name, values)

    @property
    def runner(self) -> Law:
        """Made again when a coefficient has changed, with the memory that it had."""
        if (settings := (*map(np.ndarray.tobytes, self._gains), self.GRAVITY, self.KF)) != self._built_from:
            if not (np.isfinite(self._gains).all() and self.GRAVITY > 0 and self.KF > 0):
                raise QuadmimicError("The PID's coefficients must be finite, and GRAVITY and KF above 0.")
            limits = self._tuning.limits if self._tuning.limited else None
            law = Pid.for_airframe(self.airframe, Gains(*(tuple(each.tolist()) for each in self._gains)), limits)
            self.law = replace(law, weight=float(self.GRAVITY), thrust_coefficient=float(self.KF))
            # Gains that have changed once may change at every call, and compiling takes milliseconds.
            self._runner, self._built_from = Accelerated(self.law, compiles=not self._built_from), settings
        return self._runner
