"""From the airframe's file to the estimator's prior, and from its estimates to what the later stages go by."""

from quadmimic.control.geometric.adaptation.response import Response
from quadmimic.control.geometric.adaptation.rotation import RotationMemory
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.maths import Maths, Number, dot
from quadmimic.maths.tracing import map_leaves
from quadmimic.physics.airframe import Prior
from quadmimic.physics.rotations import up_axis
from quadmimic.physics.state import State

# How far any drone may be from a full file, as standard deviations. The airframe's own prior adds to them.
THRUST_DOUBT, TILT_DOUBT, YAW_DOUBT = 0.15, 0.16, 0.4  # of the natural logarithms of the gains
RATE_LOOP_DOUBT = 0.6  # likewise, of an autopilot's gain
LAG_DOUBT, DELAY_DOUBT, IDEAL_DELAY_DOUBT = 0.022, 0.06, 0.02  # s
FIRST_DELAY = 0.03  # s; expecting too much delay only slows the first moves, where too little makes them swing
CALM_RATE, CALM_TILT = 2.0, 0.7  # rad/s, and the cosine of a tilt, past which a start is an upset
GAIN_FIRST = 3.0

SHORTEST_LAG = 0.015  # s, added to a lag before it is scaled, so that a lag of zero can grow
LAG_SCALE = 0.027  # s, added to the stated lag to turn `LAG_DOUBT` into a share of it
DELAY_SCALE = 0.03  # s of doubt in the delay that count as much as 1 in the logarithm of a gain
LONGEST_LAG, LONGEST_DELAY = 0.4, 0.1  # s
GAIN_RANGE, PRIOR_SPAN = 1.6, 2.0  # a gain's logarithm stays within the first, plus so many of the prior's deviations
CAUTION, USUAL_DOUBT = 0.5, 0.2  # a gain is taken so many deviations high, less the usual one, to ask for too little


def prior_variances(stated: Knowledge, output: str, share: Number = 1.0) -> tuple[Number, Response]:
    """Of the thrust gain's logarithm and of the response, with this `share` of the airframe's own prior."""
    prior, loop = Prior(*(share * each for each in stated.prior)), RATE_LOOP_DOUBT**2 if output == "rates" else 0.0
    tilt, yaw = TILT_DOUBT**2 + prior.tilt**2 + loop, YAW_DOUBT**2 + prior.yaw**2 + loop
    lag = (LAG_DOUBT / (stated.rising_lag + LAG_SCALE)) ** 2 + prior.lag**2
    return THRUST_DOUBT**2 + prior.thrust**2, Response(
        tilt, tilt, yaw, lag, (DELAY_DOUBT * _delay_share(stated, output)) ** 2
    )


def first_delay(xp: Maths, stated: Knowledge, output: str, state: State) -> tuple[Number, Number]:
    """The delay to expect at the start of a flight, in s, and a factor on its prior variance.

    A flight that starts in an upset has no time for caution. Motors with no lag and a gyro that reads exactly zero
    are an ideal simulator's, whose commands are seldom late.
    """
    turning = dot(state.body_rates, state.body_rates)
    calm = xp.minimum(CALM_RATE**2 - turning, up_axis(state.quaternion)[2] - CALM_TILT)
    is_real = xp.where(turning + stated.mean_lag > 0.0, 1.0, 0.0) if output == "rpm" else 1.0
    delay = xp.where(calm > 0.0, FIRST_DELAY * _delay_share(stated, output), 0.0)
    return delay * is_real, xp.maximum(is_real, (IDEAL_DELAY_DOUBT / DELAY_DOUBT) ** 2)


def _delay_share(stated: Knowledge, output: str) -> Number:
    """An unknown gain must be found before the delay, or the ringing of too high a gain would be taken for delay."""
    return 1.0 / (1.0 + GAIN_FIRST * stated.prior.tilt) if output == "rpm" else 1.0


def within_range(xp: Maths, log_gain: Number, prior: Number) -> Number:
    span = GAIN_RANGE + PRIOR_SPAN * prior
    return xp.clip(log_gain, -span, span)


def least_lag(xp: Maths, stated: Knowledge) -> Number:
    return xp.log(SHORTEST_LAG / (stated.mean_lag + SHORTEST_LAG))


def plausible(xp: Maths, stated: Knowledge, response: Response) -> Response:
    prior, lag = stated.prior, stated.mean_lag + SHORTEST_LAG
    return Response(
        within_range(xp, response.roll, prior.tilt),
        within_range(xp, response.pitch, prior.tilt),
        within_range(xp, response.yaw, prior.yaw),
        xp.clip(response.lag, least_lag(xp, stated), xp.log(LONGEST_LAG / lag)),
        xp.clip(response.delay, 0.0, LONGEST_DELAY),
    )


def with_stronger_rotors(stated: Knowledge, rotation: RotationMemory, log_thrust: Number) -> RotationMemory:
    """More thrust than stated means more torque too, as far as the rotors were in doubt and not the mass."""
    change, response = (
        log_thrust * stated.prior.thrust**2 / (stated.prior.thrust**2 + THRUST_DOUBT**2),
        rotation.response,
    )
    return rotation._replace(
        response=response._replace(
            roll=response.roll + change, pitch=response.pitch + change, yaw=response.yaw + change
        )
    )


def lags(xp: Maths, stated: Knowledge, response: Response) -> tuple[Number, Number]:
    """The rising and the falling lag, in s."""
    factor = xp.exp(response.lag)
    rising, falling = ((lag + SHORTEST_LAG) * factor - SHORTEST_LAG for lag in (stated.rising_lag, stated.falling_lag))
    return xp.maximum(rising, 0.0), xp.clip(falling, 0.0, LONGEST_LAG)


def doubt(xp: Maths, rotation: RotationMemory) -> Number:
    """In the gain, the lag and the delay together. It is about 2 at the start of a flight, and falls to about 0.1."""
    variances = rotation.doubt.variances
    total = variances.roll + variances.lag + variances.delay * (1 / DELAY_SCALE**2)
    return xp.stop_gradient(xp.sqrt(xp.maximum(total, 0.0)))


def knowledge(xp: Maths, stated: Knowledge, output: str, log_thrust: Number, rotation: RotationMemory) -> Knowledge:
    """The drone as learnt, with each gain that is still in doubt taken high."""
    response, variances = map_leaves(xp.stop_gradient, (rotation.response, rotation.doubt.variances))

    def cautious(mean: Number, variance: Number, prior: Number) -> Number:
        return mean + CAUTION * xp.clip(xp.sqrt(xp.maximum(variance, 0.0)) - USUAL_DOUBT, 0.0, prior)

    roll, pitch = (
        cautious(response.roll, variances.roll, stated.prior.tilt),
        cautious(response.pitch, variances.pitch, stated.prior.tilt),
    )
    yaw, thrust = cautious(response.yaw, variances.yaw, stated.prior.yaw), xp.exp(log_thrust)
    # Beneath an autopilot those are the gains of its rate loop, which only the schedule takes into account.
    torque = (xp.exp(roll), xp.exp(pitch), xp.exp(yaw)) if output == "rpm" else (1.0, 1.0, 1.0)
    rising, falling = lags(xp, stated, response)
    return stated._replace(
        allocator=stated.allocator.scaled(xp, thrust, torque),
        rising_lag=rising,
        falling_lag=falling,
        delay=response.delay,
        doubt=doubt(xp, rotation),
        loop_gains=(0.0, 0.0) if output == "rpm" else ((roll + pitch) / 2, yaw),
        speed_scale=1.0 / xp.sqrt(thrust),
    )
