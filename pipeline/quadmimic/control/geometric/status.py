"""What a controller has found out about its flight and its drone."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.geometric.adaptation import learnt
from quadmimic.control.geometric.law import Geometric, GeometricMemory
from quadmimic.maths import ARRAYS, FLOATS, Maths
from quadmimic.physics.airframe import Airframe, AnyAirframe, Prior


class Flags(NamedTuple):
    landed: Any
    stale: Any
    miswired: Any


def flags(xp: Maths, memory: GeometricMemory) -> Flags:
    """As `Status` describes them. The C export reports them too."""
    adaptation = memory.adaptation
    wrongness = adaptation.wiring.is_wrong(xp) if adaptation.wiring else 0 * adaptation.started
    return Flags(memory.ground.idle > 1 - 1e-6, adaptation.dropouts.staleness(xp) > 1, wrongness > 0)


@dataclass(frozen=True, repr=False)
class Status:
    """As of one call. In a swarm, each value has a leading axis of drones."""

    _law: Geometric
    _memory: GeometricMemory
    _stated: AnyAirframe

    @property
    def landed(self) -> Any:
        """Whether the drone stands on the ground, with its rotors idling."""
        return _plain(flags(ARRAYS, self._memory).landed)

    @property
    def stale(self) -> Any:
        """Whether the state has stopped changing, so that the controller is flying on its own prediction."""
        return _plain(flags(ARRAYS, self._memory).stale)

    @property
    def rotor_health(self) -> np.ndarray:
        """The share of its thrust that each rotor gives, in the airframe's order. Beneath an autopilot it stays 1."""
        adaptation = self._memory.adaptation
        return 1.0 - np.transpose(
            adaptation.health.losses if adaptation.health else np.zeros_like(adaptation.actuators.speeds)
        )

    @property
    def miswired(self) -> Any:
        """Whether the drone has turned against its commands, as with a wrong motor order or wrong spins."""
        return _plain(flags(ARRAYS, self._memory).miswired)

    @property
    def delay(self) -> Any:
        """In s, from a state to the moment that the command which answers it begins to act."""
        return _plain(self._memory.adaptation.rotation.response.delay)

    @cached_property
    def airframe(self) -> Airframe:
        """As learnt so far, with the doubt that is left as its `prior`. `save` writes it as a file."""
        adaptation, law = self._memory.adaptation, self._law
        if np.ndim(adaptation.started) or not isinstance(self._stated, Airframe):
            raise QuadmimicError("The airframe as learnt is given for one drone, and this controller flies a swarm.")
        if not adaptation.started:
            return self._stated
        thrust, response, doubt = (
            adaptation.thrust.log_gain,
            adaptation.rotation.response,
            adaptation.rotation.doubt.variances,
        )
        prior = law.knowledge.prior._replace(thrust=math.sqrt(adaptation.thrust.covariance.parameter))
        if law.output == "rates":  # how the drone turns is then the autopilot's doing
            return self._stated.as_learnt(
                math.exp(thrust), 1.0, 1.0, self._stated.motor_lag, prior, self._stated.falling_lag
            )
        prior = Prior(prior.thrust, *np.sqrt([max(doubt.roll, doubt.pitch), doubt.yaw, doubt.lag]).tolist())
        roll, pitch, yaw = np.exp(np.array([response.roll, response.pitch, response.yaw]) - thrust).tolist()
        rising, falling = learnt.lags(FLOATS, law.knowledge, response)
        return self._stated.as_learnt(
            math.exp(thrust), (roll, pitch), yaw, rising, prior, falling * (falling != rising)
        )

    def __repr__(self) -> str:
        names = ("landed", "stale", "miswired", "rotor_health", "delay")
        return f"Status({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


def _plain(value: Any) -> Any:
    return value if np.ndim(value) else np.asarray(value).item()
