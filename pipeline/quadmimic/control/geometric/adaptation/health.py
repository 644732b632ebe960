"""Which rotor has lost thrust, and how much, from the motion alone.

A generalised likelihood ratio test, as in Willsky and Jones, "A Generalized Likelihood Ratio Approach to the Detection
and Estimation of Jumps in Linear Systems". Each rotor's loss would leave its own pattern in the four accelerations:
thrust, roll, pitch and yaw. A rotor that is taken for dead is still commanded, so a false alarm corrects itself.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from quadmimic.control.geometric.adaptation.actuators import Actuation
from quadmimic.control.geometric.adaptation.conditions import Conditions
from quadmimic.control.geometric.adaptation.filters import low_pass
from quadmimic.maths import Maths, Number, Rotors, approach, weighted_sum
from quadmimic.physics.airframe import GRAVITY

RESIDUAL_RATE = 50.0  # 1/s, of the low-pass on what the model misses
BASELINE_RATE = 2.0  # 1/s, at which a lasting miss becomes the normal one
SETTLING_TIME = 0.5  # s of free flight in which the baseline is found, and nothing is tested
SETTLING_RATE = 9.0  # 1/s, at which it is found
FEWEST_ROTORS = 3.3  # of whole thrust that are left, below which no more alarms are raised
NEVER = 1e30  # as a threshold
ROTOR_MISMATCH = 0.04  # share of one rotor's effect that the model may miss in a hover
ACTIVITY_MISMATCH, ACTIVITY_DECAY = 0.13, 2.5  # likewise of the latest large acceleration; and 1/s, as that fades
DOUBT_MISMATCH = 0.5  # more of that share, for each unit of doubt in the response
MISFIT_RATE = 8.0  # 1/s, at which what no single loss explains adds to the mistrust
ALARM = 11.0  # squared standard deviations that a rotor's loss must explain
LEAST_LOSS = 0.3  # share of its thrust that a rotor must seem to have lost
LEAST_FIT = 0.7  # share of the whole residual that its loss must explain
LEAST_SINKING = 0.4  # share of the thrust that such a loss would take, that must be missing
NEARLY_BEST = 0.95  # of what the best rotor's loss explains; a coaxial pair is hard to tell apart at first
SUSPICION_DECAY = 4.0  # 1/s
SUSPECTED = 0.3  # above this an alarm is fresh, and a touch of the ground undoes it
LASTING_SUSPICION = 0.1  # of a rotor that has lost some thrust, whose estimate goes on being refined
LOSS_GAIN = 2.6  # on each step of a loss, as the low-pass has shown only part of it
WHOLE_LOSS = 0.75  # past which a rotor has most likely stopped
REVIVAL_SHARE = 0.3  # of the evidence that a stopped rotor works again, as the model is poor in a spin
HEALING_RATE = 2.5  # 1/s, at which a loss settles to none or to all


class HealthMemory(NamedTuple):
    losses: Rotors  # the share of each rotor's thrust that is gone
    suspicions: Rotors  # from 0 to 1: how freely each loss may change
    residual: tuple[Number, ...] = (0.0,) * 4  # m/s² and rad/s², low-passed, less the baseline
    baseline: tuple[Number, ...] = (0.0,) * 4
    activity: tuple[Number, ...] = (0.0,) * 4  # squared, held at its recent peak
    flown: Number = 0.0  # s in free flight, up to `1 / BASELINE_RATE + SETTLING_TIME`

    def suspicion(self, xp: Maths) -> Number:
        return reduce(xp.maximum, self.suspicions)


def monitor_rotors(
    xp: Maths,
    memory: HealthMemory,
    effects: Sequence[Rotors],
    rotors: Actuation,
    misses: Sequence[Number],
    noise: Sequence[Number],
    doubt: Number,
    now: Conditions,
) -> HealthMemory:
    """`effects` is [4, rotors], as stated. `misses` are the step's four accelerations as measured, less as modelled.
    `noise` is the variance of each one's velocity. `doubt` is that in the response.
    """
    free, dt = now.free * now.clear * now.aloft * (1.0 - now.first), now.period
    share, fading = approach(xp, RESIDUAL_RATE, dt), xp.exp(-2 * ACTIVITY_DECAY * dt)
    gains, loads, lifting = rotors.gains, rotors.loads, rotors.thrust * (1 / GRAVITY)
    normal = [each * lifting for each in memory.baseline]
    expected = [a + b for a, b in zip((rotors.thrust - GRAVITY, *rotors.angular), normal, strict=True)]
    residual = low_pass(memory.residual, [free * (a - b) for a, b in zip(misses, normal, strict=True)], share)
    # The model is trusted less in a manoeuvre, the more so while it is in doubt.
    mismatch = ACTIVITY_MISMATCH + DOUBT_MISMATCH * doubt
    activity = [
        xp.maximum(old * fading, (mismatch * new) ** 2) for old, new in zip(memory.activity, expected, strict=True)
    ]
    weights = [
        1.0 / (its * (share / dt) ** 2 + ROTOR_MISMATCH**2 * weighted_sum(row, row) / len(row) * gain * gain + active)
        for its, row, gain, active in zip(noise, effects, gains, activity, strict=True)
    ]  # fmt: skip

    # The weighted least-squares fit of each rotor's loss to the residual is its score over its information.
    weighted = [weight * each for weight, each in zip(weights, residual, strict=True)]
    pulls = [gain * each for gain, each in zip(gains, weighted, strict=True)]
    precisions = [gain * gain * weight for gain, weight in zip(gains, weights, strict=True)]
    patterns = list(zip(*effects, strict=True))
    scores = [-load * weighted_sum(pattern, pulls) for pattern, load in zip(patterns, loads, strict=True)]
    informations = [
        load * load * weighted_sum([each * each for each in pattern], precisions)
        for pattern, load in zip(patterns, loads, strict=True)
    ]
    fits = [score / information for score, information in zip(scores, informations, strict=True)]
    explained = [score * xp.maximum(fit, 0.0) for score, fit in zip(scores, fits, strict=True)]
    best, total = reduce(xp.maximum, explained), weighted_sum(weighted, residual)
    needed = xp.maximum(NEARLY_BEST * best, LEAST_FIT * total)
    # Nothing flies on fewer than three rotors, so then a further alarm could only do harm.
    spare = len(loads) - FEWEST_ROTORS - sum(memory.losses)
    needed = xp.where(xp.minimum(memory.flown - SETTLING_TIME, spare) > 0.0, xp.maximum(needed, ALARM), NEVER)
    # A foot that strikes the ground also gives a sudden torque, but it pushes the drone up.
    thrusts = [gains[0] * effect * load for effect, load in zip(effects[0], loads, strict=True)]
    suspicions = []
    for its, fit, thrust, old, loss in zip(explained, fits, thrusts, memory.suspicions, memory.losses, strict=True):
        margin = xp.minimum(xp.minimum(its - needed, fit - LEAST_LOSS), -residual[0] - LEAST_SINKING * fit * thrust)
        lasting = xp.maximum(old * xp.exp(-SUSPICION_DECAY * dt), LASTING_SUSPICION * loss)
        suspicions.append(xp.where(margin > 0.0, 1.0, lasting))

    per_score = LOSS_GAIN / (xp.maximum(weighted_sum(suspicions, informations), reduce(xp.maximum, informations)))
    losses = tuple(
        _settled(xp, loss, suspicion * score * per_score, dt) * xp.where(suspicion > SUSPECTED, free, 1.0)
        for loss, suspicion, score in zip(memory.losses, suspicions, scores, strict=True)
    )
    lost = [(new - old) * load for new, old, load in zip(losses, memory.losses, loads, strict=True)]
    residual = tuple(
        each + gain * weighted_sum(row, lost) * (1 / LOSS_GAIN)
        for each, gain, row in zip(residual, gains, effects, strict=True)
    )

    misfit = 1.0 - xp.minimum(best / (total + ALARM), 1.0)
    activity = [old + MISFIT_RATE * dt * misfit * miss * miss for old, miss in zip(activity, residual, strict=True)]
    flown = xp.minimum(memory.flown + dt, 1 / BASELINE_RATE + SETTLING_TIME) * free
    settling = xp.where(flown < SETTLING_TIME, SETTLING_RATE, BASELINE_RATE)
    baseline = tuple(
        old + each * xp.minimum(lifting, 1.0) * settling * dt
        for old, each in zip(memory.baseline, residual, strict=True)
    )
    return HealthMemory(losses, tuple(suspicions), residual, baseline, tuple(activity), flown)


def _settled(xp: Maths, loss: Number, change: Number, dt: Number) -> Number:
    """A steady loss cannot be told from a steady imbalance, so a small one fades, and a nearly whole one grows."""
    likelier = xp.where(loss < LEAST_LOSS, 0.0, xp.where(loss > WHOLE_LOSS, 1.0, loss))
    change = change * xp.where(loss > WHOLE_LOSS, xp.where(change < 0.0, REVIVAL_SHARE, 1.0), 1.0)
    return xp.clip(loss + (likelier - loss) * approach(xp, HEALING_RATE, dt) + change, 0.0, 1.0)
