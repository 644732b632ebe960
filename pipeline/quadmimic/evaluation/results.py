"""The scores of one evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from quadmimic.evaluation.lineup import Lineup
from quadmimic.evaluation.scenario import Outcome, Scenario, Scores

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("controller", "scenario", "case", "metric", "value")


@dataclass(frozen=True)
class Findings:
    """One scenario's, each by controller."""

    scenario: Scenario
    scores: dict[str, Scores]  # means over the seeds; groups of models too
    by_seed: dict[str, list[Scores]]
    outcomes: dict[str, Outcome]  # of the first seed, for their curves
    flights: dict[str, dict[str, Path]]


@dataclass(frozen=True)
class Results:
    lineup: Lineup
    seeds: int
    findings: Sequence[Findings]

    @property
    def shown(self) -> list[str]:
        """The rows of a table: the user's controllers without their copies, the groups, then the baselines."""
        names = [*self.lineup.distinct, *self.lineup.groups]
        return sorted(names, key=lambda name: name in self.lineup.baselines)

    def of(self, scenario: str) -> Findings | None:
        return next((each for each in self.findings if each.scenario.name == scenario), None)

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        rows = [
            row
            for each in self.findings
            for name, scores in each.scores.items()
            for row in score_rows(name, each.scenario.name, scores)
        ]
        return pd.DataFrame(rows, columns=list(COLUMNS))

    def seed_frame(self) -> pd.DataFrame:
        """What the means are of."""
        import pandas as pd

        rows = [
            (seed, *row)
            for each in self.findings
            for name, samples in each.by_seed.items()
            for seed, scores in enumerate(samples)
            for row in score_rows(name, each.scenario.name, scores)
        ]
        return pd.DataFrame(rows, columns=["seed", *COLUMNS])


def score_rows(controller: str, scenario: str, scores: Scores) -> list[tuple[str, str, str, str, float]]:
    """In the order of `COLUMNS`."""
    return [
        (controller, scenario, case, metric, float(value))
        for case, its in scores.items()
        for metric, value in its.items()
    ]
