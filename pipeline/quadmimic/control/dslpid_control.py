"""DSLPID behind the controller interface, and the files that hold other gains for it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option, to_toml
from quadmimic.control.conventions import Conventions
from quadmimic.control.dslpid import PWM_RANGE, Gains, Pid
from quadmimic.control.interface import Controller
from quadmimic.control.law import Accelerated, Law
from quadmimic.control.tracking import Limits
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
    limits: Limits = option(Limits(), "")

    @property
    def gains(self) -> Gains:
        return Gains(*(getattr(self, name) for name in Gains._fields))

    def toml(self) -> str:
        return to_toml(self.as_table())


def _coefficients(name: str) -> Any:
    """One of upstream's gain arrays, which may be replaced or changed in place."""
    row = Gains._fields.index(name)

    def assign(self: "DSLPIDControl", values: ArrayLike) -> None:
        try:
            self._gains[row] = values
        except (TypeError, ValueError):
            raise QuadmimicError(f"{name} must be three numbers, not {values!r}.") from None

    return property(lambda self: self._gains[row], assign)


class DSLPIDControl(Controller):
    """gym-pybullet-drones' DSLPID, without its kicks on the first step and where yaw crosses ±π.

    `gains` is "stock", "limited", "retuned", "agile", "robust", a TOML file or a `PidTuning`. As upstream, the
    coefficients, `GRAVITY` and `KF` may be changed at any time.
    """

    airframe: Airframe
    P_COEFF_FOR, I_COEFF_FOR, D_COEFF_FOR = map(_coefficients, Gains._fields[:3])
    P_COEFF_TOR, I_COEFF_TOR, D_COEFF_TOR = map(_coefficients, Gains._fields[3:])
    # These are fixed, and setting one raises.
    PWM2RPM_SCALE = property(lambda self: CRAZYFLIE_PWM.per_count)
    PWM2RPM_CONST = property(lambda self: CRAZYFLIE_PWM.at_zero)
    MIN_PWM, MAX_PWM = property(lambda self: PWM_RANGE[0]), property(lambda self: PWM_RANGE[1])
    MIXER_MATRIX = property(lambda self: self.airframe.mixer[:, 1:])

    def __init__(
        self,
        drone_model: Any = "cf2x",
        g: float = GRAVITY,
        *,
        gains: str | Path | PidTuning = "stock",
        conventions: Conventions | None = None,
    ) -> None:
        airframe = load_airframe(drone_model)
        tuning = gains if isinstance(gains, PidTuning) else PidTuning.load(gains, "gains file", SHIPPED_GAINS)
        law = Pid.for_airframe(airframe, tuning.gains, tuning.limits if tuning.limited else None)
        self.tuning = tuning
        self._gains: np.ndarray = np.array(tuning.gains)
        super().__init__(law, Accelerated(law), airframe, conventions, g=g)
        self.GRAVITY, self.KF, self._thrust_factor = g * airframe.mass, airframe.thrust_coefficient, 1.0
        self._built_from: tuple = ()

    GRAVITY: Any = None  # plain attributes here, where other controllers have properties
    KF: Any = None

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
        for name, values in zip(Gains._fields, given, strict=True):
            if values is not None:
                _coefficients(name).fset(self, values)

    @property
    def runner(self) -> Law:
        """Made again when a coefficient has changed, with the memory that it had."""
        if (settings := (self._gains.tobytes(), self.GRAVITY, self.KF)) != self._built_from:
            if not (np.isfinite(self._gains).all() and self.GRAVITY > 0 and self.KF > 0):
                raise QuadmimicError("The PID's coefficients must be finite, and GRAVITY and KF above 0.")
            limits = self.tuning.limits if self.tuning.limited else None
            law = Pid.for_airframe(self.airframe, Gains(*map(tuple, self._gains.tolist())), limits)
            self.law = replace(law, weight=float(self.GRAVITY), thrust_coefficient=float(self.KF))
            # Gains that have changed once may change at every call, and compiling takes milliseconds.
            self._runner, self._built_from = Accelerated(self.law, compiles=not self._built_from), settings
        return self._runner
