"""DSLPID behind the controller interface, and the files that hold other gains for it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option, to_toml
from quadmimic.control.conventions import Conventions
from quadmimic.control.dslpid import Gains, Pid, PidMemory
from quadmimic.control.interface import Controller, airframe_name
from quadmimic.control.tracking import Limits
from quadmimic.maths import ARRAYS, Maths, Rotors
from quadmimic.maths.replay import Replayed
from quadmimic.physics.airframe import GRAVITY, Airframe, load_airframe
from quadmimic.physics.state import Reference, State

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


class DSLPIDControl(Controller):
    """gym-pybullet-drones' DSLPID, without its kicks on the first step and where yaw crosses ±π.

    `gains` is "stock", "limited", "retuned", "agile", "robust", a TOML file or a `PidTuning`.
    """

    def __init__(
        self,
        drone_model: Any = "cf2x",
        g: float = GRAVITY,
        *,
        gains: str | Path | PidTuning = "stock",
        conventions: Conventions | None = None,
    ) -> None:
        if g != GRAVITY:
            raise QuadmimicError(f"g must be {GRAVITY}, as in gym-pybullet-drones, not {g}.")
        airframe = drone_model if isinstance(drone_model, Airframe) else load_airframe(airframe_name(drone_model))
        self.tuning = tuning = (
            gains if isinstance(gains, PidTuning) else PidTuning.load(gains, "gains file", SHIPPED_GAINS)
        )
        self.pid = Pid.for_airframe(airframe, tuning.gains, tuning.limits if tuning.limited else None)
        super().__init__(airframe, conventions)

    def reset(self) -> None:
        super().reset()
        self._memory = PidMemory()
        self._swarm_step = Replayed(self.pid.step)

    def act(self, xp: Maths, dt: float, state: State, target: Reference) -> Rotors:
        step = self._swarm_step if xp is ARRAYS else partial(self.pid.step, xp)
        rpm, self._memory = step(self._memory, state, target, dt)
        return rpm
