"""How much thrust a command gives for each kilogram, by a Kalman filter on the vertical velocity."""

from typing import NamedTuple

from quadmimic.control.geometric.adaptation.conditions import Conditions
from quadmimic.control.geometric.adaptation.filters import SURPRISE_RATE, Covariance, surprise
from quadmimic.maths import Maths, Number, approach, dot
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.state import State

VELOCITY_NOISE = 0.03  # m/s
VELOCITY_WALK = 0.07  # m/s per √s, as an estimator's drift causes
MANOEUVRE_WALK = 0.1  # √s: more of that for each m/s² away from a hover, where the lag's errors show
DRAG_WALK = 0.1  # 1/√s: and for each m/s of speed
THRUST_WALK = 0.01  # of the logarithm of the gain, per √s
THRUST_JUMP = 2.0  # s²/m², from a surprise in the velocity to the variance of that logarithm, each step
MAX_THRUST_STEP = 0.4  # of that logarithm
UNKNOWN_VELOCITY = 1e3  # (m/s)², so that the first measurement is believed


class ThrustMemory(NamedTuple):
    velocity: Number = 0.0  # m/s, upwards, filtered
    log_gain: Number = 0.0  # of the true thrust per unit of mass, over the stated one
    covariance: Covariance = Covariance()
    mean_innovation: Number = 0.0  # m/s


def filter_thrust(
    xp: Maths,
    memory: ThrustMemory,
    state: State,
    upward: Number,
    drag: Number,
    prior: Number,
    fresh: Number,
    now: Conditions,
) -> ThrustMemory:
    """`upward` is the modelled thrust's vertical part over the step, in m/s². `fresh` is 0 for no new velocity.

    `prior` is the variance at the start, which comes back while the drone is held.
    """
    first, held, dt = now.first, 1.0 - now.free, now.dt
    acceleration = upward - GRAVITY
    predicted = memory.velocity + (acceleration - drag * state.velocity[2]) * dt
    innovation = (state.velocity[2] - predicted) * fresh
    share = approach(xp, SURPRISE_RATE, dt)
    mean = memory.mean_innovation + (innovation * (1.0 - first) - memory.mean_innovation) * share

    walk = VELOCITY_WALK**2 + (MANOEUVRE_WALK * acceleration) ** 2 + DRAG_WALK**2 * dot(state.velocity, state.velocity)
    jump = THRUST_JUMP * surprise(xp, mean * mean, VELOCITY_NOISE**2 + walk * dt, share)
    covariance = memory.covariance.predicted(
        upward * dt * (1.0 - first),
        walk * dt + first * UNKNOWN_VELOCITY,
        THRUST_WALK**2 * dt + jump + prior * (first + held * dt),
    )
    gains, covariance = covariance.measured(xp, VELOCITY_NOISE**2, fresh)
    covariance = covariance._replace(parameter=xp.minimum(covariance.parameter, prior))
    step = xp.clip(gains.parameter * innovation, -MAX_THRUST_STEP, MAX_THRUST_STEP)
    return ThrustMemory(predicted + gains.velocity * innovation, memory.log_gain + step, covariance, mean)
