"""The measures of a response. docs/scoring.md defines them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

SETTLING_BAND = 0.02  # of the step


@dataclass(frozen=True)
class StepResponse:
    """How one axis answered a step."""

    settling_time: float  # s, until the error stays inside the band; the whole record if it never does
    settled: bool
    overshoot: float  # % of the step
    itse: float  # mean of t·e²
    rise_time: float  # s, from 10% to 90% of the step; NaN if it never gets there

    @classmethod
    def of(cls, errors: np.ndarray, step: float, rate: float, band: float = SETTLING_BAND) -> StepResponse:
        """From the target less the response, sampled at `rate` from the moment of the step."""
        remaining = errors / step
        seconds, settled = settling_time(remaining, band, rate)
        rise = (np.argmax(remaining <= 0.1) - np.argmax(remaining <= 0.9)) / rate
        return cls(
            seconds, settled, 100 * max(0.0, -remaining.min()), itse(errors, rate),
            float(rise) if remaining.min() <= 0.1 else math.nan,
        )  # fmt: skip


def settling_time(errors: np.ndarray, band: float, rate: float) -> tuple[float, bool]:
    outside = np.flatnonzero(~(np.abs(errors) < band))
    steps = int(outside[-1]) + 1 if len(outside) else 0
    return steps / rate, steps < len(errors)


def itse(errors: np.ndarray, rate: float) -> float:
    return float(np.mean(np.arange(len(errors)) / rate * errors**2))


def effort(commands: np.ndarray, hover_rpm: float) -> float:
    """Q, in rpm."""
    return float(np.abs(commands - hover_rpm).mean())


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def ratio(value: float, baseline: float) -> float:
    """NaN, which reports show as undefined, where the baseline is 0 or has no score."""
    return value / baseline if baseline > 0 else math.nan


def f1(scores: Mapping[str, float], baseline: Mapping[str, float], overshoot_offset: float = 0.0) -> float:
    """The mean of Ts, Os and ITSE over the baseline's. F1_strict adds 1 to both overshoots."""
    offsets = {"Ts": 0.0, "Os": overshoot_offset, "ITSE": 0.0}
    return sum(ratio(scores[name] + plus, baseline.get(name, math.nan) + plus) for name, plus in offsets.items()) / 3


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% interval of a rate, which stays sound at 0% and 100%."""
    z, share = 1.959964, successes / trials
    centre = share + z * z / (2 * trials)
    spread = z * math.sqrt(share * (1 - share) / trials + z * z / (4 * trials**2))
    return max(0.0, (centre - spread) / (1 + z * z / trials)), min(1.0, (centre + spread) / (1 + z * z / trials))
