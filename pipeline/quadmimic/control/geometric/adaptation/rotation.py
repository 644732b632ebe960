"""How the drone turns: its body rates without the gyro's noise, and its authority, motor lag and delay.

A Kalman filter on each axis tracks the rate and a steady angular acceleration. The response's parameters are learnt
from its innovations, with the two-stage filter of Friedland, "Treatment of Bias in Recursive Filtering". Measuring
rates, and not their differences, keeps the feedback of noise from biasing them. Everything is in the body frame.
"""

from typing import NamedTuple

from quadmimic.control.geometric.adaptation.conditions import Conditions
from quadmimic.control.geometric.adaptation.filters import SURPRISE_RATE, Covariance, low_pass, surprise
from quadmimic.control.geometric.adaptation.response import Doubt, Response, learn, parameters_of
from quadmimic.maths import ZERO, Maths, Number, Vector, add, approach, multiply, scale, subtract, weighted_sum

RATE_WALK = 0.003  # rad/s per √s and per rad/s² of authority, as turbulence causes
MODEL_ERROR = 0.1  # share of each modelled change of rate that may be wrong
CURVATURE = 0.4  # more of that, for the product of the doubts in a gain and in the lag, which the model leaves out
BIAS_AT_START, BIAS_WALK = 0.09, 0.006  # of the authority; the second per √s
AUTHORITY_DOUBT = 1.7  # deviations by which the authority is taken high, as disturbances go by it
BIAS_JUMP = 70.0  # 1/s², from a surprise in the rate to the variance of the steady acceleration, each step
UNKNOWN_RATE = 1e3  # (rad/s)², so that the first measurement is believed


class Sensitivity(NamedTuple):
    """Of one axis's filtered rate and steady acceleration to one parameter."""

    rate: Number = 0.0
    bias: Number = 0.0


class RotationMemory(NamedTuple):
    rates: Vector = ZERO  # rad/s
    bias: Vector = ZERO  # rad/s²
    tilt_covariance: Covariance = Covariance()  # roll and pitch share one
    yaw_covariance: Covariance = Covariance()
    sensitivities: tuple = ((Sensitivity(),) * 3,) * 3  # of each axis, to its gain, the lag and the delay
    mean_innovation: Vector = ZERO  # rad/s
    response: Response = Response()
    doubt: Doubt = Doubt()


class Drive(NamedTuple):
    """What the model says turned the drone over the last step."""

    acceleration: Vector  # rad/s², from the commands and the gyroscopic torque
    slopes: tuple  # of that on the parameters, laid out as the sensitivities are
    load: Number  # the thrust over the weight; unequal rotors give a torque in proportion to it
    authority: Vector  # rad/s², as learnt
    least_lag: Number  # the value of `Response.lag` that stands for no lag at all


def predicted_rates(memory: RotationMemory, drive: Drive, dt: Number) -> Vector:
    return add(memory.rates, scale(add(drive.acceleration, scale(memory.bias, drive.load)), dt))


def filter_rates(
    xp: Maths, memory: RotationMemory, measured: Vector, drive: Drive, noise: Number, fresh: Number, now: Conditions
) -> RotationMemory:
    """`noise` is the gyro's variance, and `fresh` is 0 where its reading is stale."""
    first, dt, variances = now.first, now.dt, memory.doubt.variances
    predicted = predicted_rates(memory, drive, dt)
    innovation, change = scale(subtract(measured, predicted), fresh), subtract(predicted, memory.rates)
    share, coupling = approach(xp, SURPRISE_RATE, dt), drive.load * dt * (1.0 - first)
    mean = low_pass(memory.mean_innovation, scale(innovation, 1.0 - first), share)
    (x, y, z), (p, q, r) = multiply(mean, mean), multiply(change, change)
    model_error = MODEL_ERROR**2 + CURVATURE * variances.roll * variances.lag

    def step(
        covariance: Covariance, authority: Number, doubt: Number, squared_mean: Number, squared_change: Number
    ) -> tuple:
        size = (authority * xp.exp(AUTHORITY_DOUBT * xp.sqrt(abs(doubt)))) ** 2
        rate_noise = size * RATE_WALK**2 * dt + squared_change * model_error + first * UNKNOWN_RATE
        bias_noise = size * (BIAS_WALK**2 * dt + first * BIAS_AT_START**2)
        bias_noise += BIAS_JUMP * surprise(xp, squared_mean, noise, share)
        return covariance.predicted(coupling, rate_noise, bias_noise).measured(xp, noise, fresh)

    tilt_authority = xp.sqrt(drive.authority[0] * drive.authority[1])
    tilt, tilt_covariance = step(memory.tilt_covariance, tilt_authority, variances.roll, (x + y) / 2, (p + q) / 2)
    yaw, yaw_covariance = step(memory.yaw_covariance, drive.authority[2], variances.yaw, z, r)
    gains = (tilt, tilt, yaw)

    # How each parameter would have changed the prediction, and then how much of that the filter's update leaves.
    regressors = [
        [xp.stop_gradient(each.rate + each.bias * coupling + slope * dt) for each, slope in zip(axis, its, strict=True)]
        for axis, its in zip(memory.sensitivities, drive.slopes, strict=True)
    ]
    sensitivities = tuple(
        tuple(
            Sensitivity(regressor * (1.0 - gain.velocity), each.bias - regressor * gain.parameter)
            for each, regressor in zip(axis, its, strict=True)
        )
        for axis, its, gain in zip(memory.sensitivities, regressors, gains, strict=True)
    )
    misses, spreads = tuple(map(xp.stop_gradient, innovation)), [gain.innovation_variance for gain in gains]
    least = Response(lag=drive.least_lag - memory.response.lag, delay=-memory.response.delay)
    changes, doubt = learn(xp, memory.doubt, regressors, misses, spreads, now.learning * fresh, least)

    rates, bias = [], []
    for axis, (gain, its) in enumerate(zip(gains, sensitivities, strict=True)):
        (rate_slopes, bias_slopes), moved = zip(*its, strict=True), [changes[i] for i in parameters_of(axis)]
        rates.append(predicted[axis] + gain.velocity * innovation[axis] + weighted_sum(rate_slopes, moved))
        bias.append(memory.bias[axis] + gain.parameter * innovation[axis] + weighted_sum(bias_slopes, moved))
    response = Response._make(old + each for old, each in zip(memory.response, changes, strict=True))
    filters = (tuple(rates), tuple(bias), tilt_covariance, yaw_covariance)
    return RotationMemory(*filters, sensitivities, mean, response, doubt)
