"""How the drone turns: its body rates without the gyro's noise, and its authority, motor lag and delay.

A Kalman filter on each axis tracks the rate and a steady angular acceleration. The response's parameters are learnt
from its innovations, with the two-stage filter of Friedland, "Treatment of Bias in Recursive Filtering". Measuring
rates, and not their differences, keeps the feedback of noise from biasing them. Everything is in the body frame.
"""

from typing import NamedTuple

from quadmimic.control.geometric.adaptation.filters import SURPRISE_RATE, Covariance, low_pass, surprise
from quadmimic.maths import ZERO, Maths, Number, Vector, add, approach, length, multiply, scale, subtract, weighted_sum

NOISE_AT_START, LEAST_NOISE = 0.03, 0.008  # rad/s, of the gyro
NOISE_RATE, NOISE_CEILING = 1.5, 6.0  # 1/s at which it is learnt; and the most that one sample counts, over its mean
RATE_WALK = 0.003  # rad/s per √s and per rad/s² of authority, as turbulence causes
MODEL_ERROR = 0.1  # share of each modelled change of rate that may be wrong
BIAS_AT_START, BIAS_WALK = 0.09, 0.006  # of the authority; the second per √s
AUTHORITY_DOUBT = 1.7  # deviations
BIAS_JUMP = 70.0  # 1/s², from a surprise in the rate to the variance of the steady acceleration, each step
OUTLIER = 9.0  # squared standard deviations, past which an innovation counts no more
MAX_STEP, MAX_DELAY_STEP = 0.2, 0.007  # of a gain or the lag, and in s, in one step; the linear model holds no further
CURVATURE = 0.4  # on the model's error, for the product of the doubts in a gain and in the lag, which it leaves out
TINY = 1e-12  # added to a variance that is divided by
UNKNOWN_RATE = 1e3  # (rad/s)², so that the first measurement is believed
ROLL_PITCH_CORRELATION = 0.8


class Response(NamedTuple):
    """Natural logarithms of factors on what the airframe states, and the delay in s."""

    roll: Number = 0.0  # on the angular acceleration that a command gives
    pitch: Number = 0.0
    lag: Number = 0.0
    delay: Number = 0.0
    yaw: Number = 0.0


TILT_PARAMETERS = 4  # the first of a `Response`, which are learnt together; yaw's gain is learnt alone
LAG, DELAY = map(Response._fields.index, ("lag", "delay"))
PAIRS = [(row, column) for row in range(TILT_PARAMETERS) for column in range(row + 1)]


class Sensitivity(NamedTuple):
    """Of one axis's filtered rate and steady acceleration to one parameter."""

    rate: Number = 0.0
    bias: Number = 0.0


class RotationMemory(NamedTuple):
    rates: Vector = ZERO  # rad/s
    bias: Vector = ZERO  # rad/s²
    tilt_covariance: Covariance = Covariance()  # roll and pitch share one
    yaw_covariance: Covariance = Covariance()
    sensitivities: tuple = ((Sensitivity(),) * 3, (Sensitivity(),) * 3, (Sensitivity(),))  # by axis: gain, lag, delay
    mean_innovation: Vector = ZERO  # rad/s
    response: Response = Response()
    covariance: tuple[Number, ...] = (0.0,) * len(PAIRS)  # of the tilt's parameters, as `PAIRS`
    yaw_variance: Number = 0.0

    @property
    def doubt(self) -> Response:
        """The variance of each parameter."""
        diagonal = [self.covariance[PAIRS.index((i, i))] for i in range(TILT_PARAMETERS)]
        return Response._make([*diagonal, self.yaw_variance])


class GyroNoise(NamedTuple):
    variance: Number = 0.0  # (rad/s)²
    weight: Number = 0.0  # samples behind it
    last_miss: tuple[Number, Number] = (0.0, 0.0)  # rad/s

    def learnt(self, xp: Maths, miss: Vector, fresh: Number, dt: Number) -> GyroNoise:
        """`miss` is the measured change of rate less the modelled one. White noise is a sixth of its squared change."""
        known = xp.where(self.weight > 0.0, self.variance, NOISE_AT_START**2)
        roll, pitch = miss[0] - self.last_miss[0], miss[1] - self.last_miss[1]
        sample = xp.clip((roll * roll + pitch * pitch) * (1 / 12), LEAST_NOISE**2, NOISE_CEILING * known)
        weight = xp.minimum(self.weight + 1.0, 1.0 / (NOISE_RATE * dt))
        return GyroNoise(xp.stop_gradient(known + (sample - known) * fresh / (weight + 1.0)), weight, miss[:2])


def with_prior(memory: RotationMemory, prior: Response, share: Number) -> RotationMemory:
    """With `share` of the prior's variances added to the doubt."""
    matrix = {(i, i): prior[i] for i in range(TILT_PARAMETERS)} | {(1, 0): ROLL_PITCH_CORRELATION * prior.roll}
    covariance = tuple(
        known + share * matrix.get(pair, 0.0) for pair, known in zip(PAIRS, memory.covariance, strict=True)
    )
    return memory._replace(covariance=covariance, yaw_variance=memory.yaw_variance + share * prior.yaw)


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
    xp: Maths,
    memory: RotationMemory,
    measured: Vector,
    drive: Drive,
    noise: Number,
    first: Number,
    fresh: Number,
    learning: Number,
    dt: Number,
) -> RotationMemory:
    """`noise` is the gyro's variance. `first`, `fresh` and `learning` are 1 or 0."""
    predicted, doubt = predicted_rates(memory, drive, dt), memory.doubt
    innovation, change = scale(subtract(measured, predicted), fresh), subtract(predicted, memory.rates)
    share, coupling = approach(xp, SURPRISE_RATE, dt), drive.load * dt * (1.0 - first)
    mean = low_pass(memory.mean_innovation, scale(innovation, 1.0 - first), share)
    (x, y, z), (p, q, r) = multiply(mean, mean), multiply(change, change)
    model_error = MODEL_ERROR**2 + CURVATURE * doubt.roll * doubt.lag

    def step(covariance: Covariance, squared_authority: Number, squared_mean: Number, squared_change: Number) -> tuple:
        rate_noise = squared_authority * RATE_WALK**2 * dt + squared_change * model_error + first * UNKNOWN_RATE
        bias_noise = squared_authority * (BIAS_WALK**2 * dt + first * BIAS_AT_START**2)
        bias_noise += BIAS_JUMP * surprise(xp, squared_mean, noise, share)
        return covariance.predicted(coupling, rate_noise, bias_noise).measured(xp, noise, fresh)

    # Disturbances go by the authority, which is taken high while it is in doubt.
    (roll, pitch, yaw), widths = (
        drive.authority,
        [xp.exp(2 * AUTHORITY_DOUBT * xp.sqrt(abs(each))) for each in (doubt.roll, doubt.yaw)],
    )
    tilt, tilt_covariance = step(memory.tilt_covariance, roll * pitch * widths[0], (x + y) / 2, (p + q) / 2)
    yaw, yaw_covariance = step(memory.yaw_covariance, yaw * yaw * widths[1], z, r)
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
    misses, weight = tuple(map(xp.stop_gradient, innovation)), learning * fresh
    tilt_changes, covariance = _learn_tilt(xp, memory.covariance, regressors, misses, tilt.innovation_variance, weight)
    yaw_change, yaw_variance = _learn_yaw(
        xp, memory.yaw_variance, regressors[2][0], misses[2], yaw.innovation_variance, weight
    )
    for index, least in ((DELAY, 0.0), (LAG, drive.least_lag)):
        tilt_changes = _kept_above(xp, tilt_changes, covariance, index, least - memory.response[index])
    changes = Response._make((*tilt_changes, yaw_change))

    by_axis = ((changes.roll, changes.lag, changes.delay), (changes.pitch, changes.lag, changes.delay), (changes.yaw,))
    rates, bias = [], []
    for axis, (gain, its, moved) in enumerate(zip(gains, sensitivities, by_axis, strict=True)):
        rate_slopes, bias_slopes = zip(*its, strict=True)
        rates.append(predicted[axis] + gain.velocity * innovation[axis] + weighted_sum(rate_slopes, moved))
        bias.append(memory.bias[axis] + gain.parameter * innovation[axis] + weighted_sum(bias_slopes, moved))
    response = Response(*(old + each for old, each in zip(memory.response, changes, strict=True)))
    return RotationMemory(
        tuple(rates),
        tuple(bias),
        tilt_covariance,
        yaw_covariance,
        sensitivities,
        mean,
        response,
        covariance,
        yaw_variance,
    )


def _learn_tilt(
    xp: Maths, covariance: tuple, regressors: list, misses: Vector, variance: Number, weight: Number
) -> tuple[list[Number], tuple]:
    """Recursive least squares on roll and then pitch: the parameters' changes, and their new covariance."""
    matrix = dict(zip(PAIRS, covariance, strict=True))
    changes: list[Number] = [0.0] * TILT_PARAMETERS
    for axis in (0, 1):
        columns, row = (axis, LAG, DELAY), regressors[axis]
        spread = [weighted_sum([matrix[max(i, j), min(i, j)] for j in columns], row) for i in range(TILT_PARAMETERS)]
        miss = misses[axis] - weighted_sum([changes[j] for j in columns], row)
        steps = (spread[axis] * (1 / MAX_STEP), spread[LAG] * (1 / MAX_STEP), spread[DELAY] * (1 / MAX_DELAY_STEP))
        expected = variance + weighted_sum([spread[j] for j in columns], row)
        precision = weight / _trusted(xp, expected, miss, length(xp, steps))
        gains = [each * precision for each in spread]
        changes = [change + gain * miss for change, gain in zip(changes, gains, strict=True)]
        matrix = {(i, j): value - gains[i] * spread[j] for (i, j), value in matrix.items()}
    return changes, tuple(matrix.values())


def _kept_above(xp: Maths, changes: list[Number], covariance: tuple, index: int, least: Number) -> list[Number]:
    """With one change no less than `least`, and the others as the covariance then has them.

    A lag and a delay look much alike. Clipping one alone would leave the other to drift, making up for it.
    """
    column = [covariance[PAIRS.index((max(i, index), min(i, index)))] for i in range(TILT_PARAMETERS)]
    excess = xp.maximum(least - changes[index], 0.0) / (column[index] + TINY)
    return [change + each * excess for change, each in zip(changes, column, strict=True)]


def _learn_yaw(
    xp: Maths, doubt: Number, regressor: Number, miss: Number, variance: Number, weight: Number
) -> tuple[Number, Number]:
    spread = doubt * regressor
    gain = spread * weight / _trusted(xp, variance + spread * regressor, miss, abs(spread) * (1 / MAX_STEP))
    return gain * miss, doubt - gain * spread


def _trusted(xp: Maths, variance: Number, miss: Number, reach: Number) -> Number:
    """An innovation's variance, widened for an outlier, and so that no parameter moves past its largest step."""
    size = abs(miss)
    return xp.maximum(variance, size * xp.maximum(size * (1 / OUTLIER), reach))
