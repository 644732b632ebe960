"""How the drone answers a command to turn: its gain on each axis, its lag and its delay, by recursive least squares."""

from collections.abc import Sequence
from typing import NamedTuple

from quadmimic.maths import Maths, Number, length, weighted_sum

OUTLIER = 9.0  # squared standard deviations, past which an innovation counts no more
MAX_STEP, MAX_DELAY_STEP = 0.2, 0.007  # of a gain or the lag, and in s, in one step; the linear model holds no further
TINY = 1e-12  # added to a variance that is divided by
ROLL_PITCH_CORRELATION = 0.8


class Response(NamedTuple):
    """Natural logarithms of factors on what the airframe states, and the delay in s."""

    roll: Number = 0.0  # on the angular acceleration that a command gives
    pitch: Number = 0.0
    yaw: Number = 0.0
    lag: Number = 0.0
    delay: Number = 0.0


PARAMETERS = range(len(Response._fields))
ROLL, PITCH, YAW, LAG, DELAY = PARAMETERS
PAIRS = [(row, column) for row in PARAMETERS for column in range(row + 1)]


class Doubt(NamedTuple):
    """The covariance of a `Response`."""

    lower: tuple[Number, ...] = (0.0,) * len(PAIRS)  # its lower triangle, in the order of `PAIRS`

    def at(self, row: int, column: int) -> Number:
        return self.lower[PAIRS.index((max(row, column), min(row, column)))]

    @property
    def variances(self) -> Response:
        return Response._make(self.at(i, i) for i in PARAMETERS)

    def widened(self, prior: Response, share: Number) -> Doubt:
        """With `share` of the prior's variances added."""
        matrix = {(i, i): prior[i] for i in PARAMETERS} | {(PITCH, ROLL): ROLL_PITCH_CORRELATION * prior.roll}
        return Doubt(tuple(self.at(*pair) + share * matrix.get(pair, 0.0) for pair in PAIRS))


def parameters_of(axis: int) -> tuple[int, int, int]:
    """Those that the turning about one body axis depends on."""
    return axis, LAG, DELAY


def learn(
    xp: Maths,
    doubt: Doubt,
    regressors: Sequence,
    misses: Sequence,
    variances: Sequence,
    weight: Number,
    least: Response,
) -> tuple[Response, Doubt]:
    """The parameters' changes and their new doubt, from each axis's innovation and its variance in turn.

    `regressors` are each innovation's slopes on `parameters_of` its axis. `weight` is 1, or 0 to learn nothing.
    The lag and the delay change by no less than `least`.
    """
    changes: list[Number] = [0.0] * len(PARAMETERS)
    for axis, (slopes, miss, variance) in enumerate(zip(regressors, misses, variances, strict=True)):
        columns = parameters_of(axis)
        spread = [weighted_sum([doubt.at(i, j) for j in columns], slopes) for i in PARAMETERS]
        miss = miss - weighted_sum([changes[j] for j in columns], slopes)
        # The variance is widened for an outlier, and so that no parameter moves past its largest step.
        reach = length(xp, (spread[axis] / MAX_STEP, spread[LAG] / MAX_STEP, spread[DELAY] / MAX_DELAY_STEP))
        trusted = abs(miss) * xp.maximum(abs(miss) * (1 / OUTLIER), reach)
        precision = weight / xp.maximum(variance + weighted_sum([spread[j] for j in columns], slopes), trusted)
        gains = [each * precision for each in spread]
        changes = [change + gain * miss for change, gain in zip(changes, gains, strict=True)]
        doubt = Doubt(tuple(doubt.at(i, j) - gains[i] * spread[j] for i, j in PAIRS))

    # A lag and a delay look much alike. Clipping one alone would leave the other to drift, making up for it.
    for bounded in (DELAY, LAG):
        excess = xp.maximum(least[bounded] - changes[bounded], 0.0) / (doubt.at(bounded, bounded) + TINY)
        changes = [change + doubt.at(i, bounded) * excess for i, change in enumerate(changes)]
    return Response._make(changes), doubt
