"""Means over seeds, each with its 95% interval as the scores `<metric>_low` and `<metric>_high`."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from quadmimic.evaluation import metrics
from quadmimic.evaluation.measures import FLAGS, is_bound
from quadmimic.evaluation.scenario import Scores, mean_of


def over_seeds(samples: Sequence[Scores], same_draws: bool = False) -> Scores:
    """A case that fails on any seed has no score, and `crashed` and `lost` become shares.

    `same_draws` is for several models on the same cases, whose rates cannot be pooled as if they were more cases.
    """
    if len(samples) == 1:
        return samples[0]
    cases = [case for case in samples[0] if all(case in each for each in samples)]
    return {case: _summary([each[case] for each in samples], same_draws) for case in cases}


def _summary(samples: Sequence[Mapping[str, float]], same_draws: bool) -> dict[str, float]:
    means, summary = mean_of(samples), {}
    for metric, mean in means.items():
        if is_bound(metric, means):
            continue
        summary[metric] = mean
        if metric in FLAGS or metric.endswith("_at_limit") or not math.isfinite(mean):
            continue
        low, high = _student_interval(np.array([each[metric] for each in samples], float))
        if f"{metric}_low" in means:  # a rate, which is uncertain even if every seed gives the same one
            if same_draws or "draws" not in means:
                low, high = min(low, means[f"{metric}_low"]), min(1.0, max(high, means[f"{metric}_high"]))
            else:
                draws = round(means["draws"] * len(samples))
                low, high = metrics.wilson_interval(round(mean * draws), draws)
        summary |= {f"{metric}_low": low, f"{metric}_high": high}
    return summary


def _student_interval(values: np.ndarray) -> tuple[float, float]:
    from scipy.special import stdtrit

    half_width = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(values))
    floor = 0.0 if values.min() >= 0 else -math.inf
    return max(floor, values.mean() - half_width), values.mean() + half_width
