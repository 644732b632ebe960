"""The scores of one evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from quadmimic.evaluation.lineup import Lineup
from quadmimic.evaluation.runs import Failures
from quadmimic.evaluation.scenario import Outcome, Scenario, Scores

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("controller", "scenario", "case", "metric", "value")


@dataclass(frozen=True)
class ScenarioResults:
    """What one scenario found. Each mapping is by the controller's name."""

    scenario: Scenario
    scores: dict[str, Scores]  # means over the seeds; groups of models too
    by_seed: dict[str, list[Scores]]
    outcomes: dict[str, Outcome]  # of the first seed, for their curves
    flights: dict[str, dict[str, Path]]
    failures: dict[str, Failures]  # a group's are those of its members together

    @property
    def headline_metric(self) -> str:
        assert self.scenario.headline
        return self.scenario.headline[1]


@dataclass(frozen=True)
class Results:
    lineup: Lineup
    seeds: int
    scenarios: Sequence[ScenarioResults]

    @property
    def shown(self) -> list[str]:
        """The rows of a table: the user's controllers without their copies, the groups, then the baselines."""
        names = [*self.lineup.distinct, *self.lineup.groups]
        return sorted(names, key=lambda name: name in self.lineup.baselines)

    @property
    def contenders(self) -> list[str]:
        """The controllers to choose from, with each group of seeds in place of its members."""
        grouped = {name for members in self.lineup.groups.values() for name in members}
        return [name for name in self.shown if name not in grouped]

    @property
    def with_headlines(self) -> list[ScenarioResults]:
        return [each for each in self.scenarios if each.scenario.headline]

    @property
    def on_this_drone(self) -> list[ScenarioResults]:
        """The scenarios that fly the evaluation's own airframe. If none does, the fleet stands in for it."""
        return [each for each in self.scenarios if self.only_fleet or not each.scenario.any_airframe]

    @property
    def only_fleet(self) -> bool:
        return all(each.scenario.any_airframe for each in self.scenarios)

    def failures(self, name: str, fleet: bool = False) -> Failures:
        """On this drone, or on the fleet. They are kept apart because not every controller flies the fleet."""
        scenarios = [each for each in self.scenarios if each.scenario.any_airframe] if fleet else self.on_this_drone
        return Failures.total(each.failures[name] for each in scenarios)

    def of(self, scenario: str) -> ScenarioResults | None:
        return next((each for each in self.scenarios if each.scenario.name == scenario), None)

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        rows = [
            row
            for each in self.scenarios
            for name, scores in each.scores.items()
            for row in score_rows(name, each.scenario.name, scores)
        ]
        return pd.DataFrame(rows, columns=list(COLUMNS))

    def seed_frame(self) -> pd.DataFrame:
        """Each seed's scores, of which `frame` holds the means."""
        import pandas as pd

        rows = [
            (seed, *row)
            for each in self.scenarios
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
