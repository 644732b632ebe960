import io
import re
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest

from quadmimic import DSLPIDControl, evaluate
from quadmimic.control.neural.model import load_model
from quadmimic.evaluation import suite, verdict
from quadmimic.evaluation.intervals import over_seeds
from quadmimic.evaluation.lineup import line_up
from quadmimic.evaluation.metrics import wilson_interval
from quadmimic.evaluation.results import Results, ScenarioResults
from quadmimic.evaluation.runs import run_scenario
from quadmimic.evaluation.scenario import Outcome, Scenario, score_cases
from quadmimic.evaluation.scenarios import SCENARIOS
from quadmimic.evaluation.suite import run_suite
from quadmimic.evaluation.tables import Cell, Table


def short(name, seeded):
    def run(rig):
        start = rig.rng().uniform(0.1, 0.3) if seeded else 0.2
        targets = rig.hold(0.5, 0, 0, 1, 0)
        targets[1:, 0] = start
        flights = rig.fly(targets)
        scores = score_cases(flights, ["x"], lambda _: {"RMSE": flights.distance.mean()})
        return Outcome(scores, {"distance": (flights.times, flights.distance[:, 0])})

    return Scenario(name, name, "", run, ["RMSE"], headline=("x", "RMSE"))


FIXED, SEEDED = short("fixed", False), short("seeded", True)


@pytest.fixture
def variant(tmp_path):
    """Writes `imitation` again with another provenance."""

    def variant(name, **provenance):
        model = load_model("imitation")
        design = replace(model.design, provenance=model.design.provenance | provenance)
        (tmp_path / name).write_bytes(design.attach(without_our_group(model.content)))
        return tmp_path / name

    return variant


def without_our_group(content):
    buffer = io.BytesIO(content)
    with h5py.File(buffer, "r+") as file:
        del file["quadmimic"]
    return buffer.getvalue()


def test_the_report_is_whole_and_offline(tmp_path):
    results = run_suite("agile", out=tmp_path, baselines=[], simulator="twin", workers=1)
    page = (tmp_path / "report.html").read_text()
    assert page.index("match its teacher?") < page.index("best classical controller?") < page.index("Step response<")
    assert page.count("<svg") == len(list(tmp_path.glob("figures/*.svg"))) == len(SCENARIOS) - 1  # no fleet
    assert not re.search(r"src=|https?:|href=\"[^#]", page)
    assert page.count('class="line-0"') > 3 * len(SCENARIOS) and 'id="show-0" checked' in page
    assert "not an input" in page and load_model("agile").design.provenance["dataset_hash"] in page
    assert set(results.frame().controller) == {"agile"}
    lines = verdict.terminal_summary(results).splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 100


class Foreign:
    def reset(self):
        self.pid = DSLPIDControl()

    def computeControlFromState(self, *arguments):
        return self.pid.computeControlFromState(*arguments)


class Broken(Foreign):
    def computeControlFromState(self, *arguments):
        return np.full(4, np.nan), None, None


def test_any_object_is_scored_and_its_name_stays_text(tmp_path):
    name = "=1+1 <b>$x_$</b>|/../&"
    controllers = {name: Foreign(), "broken": Broken()}
    frame = evaluate(controllers, FIXED, out=tmp_path, baselines=["dslpid_48"], flights=True, workers=1)
    errors = frame.query("metric == 'RMSE'").set_index("controller").value
    assert errors[name] == pytest.approx(errors["dslpid_48"], rel=1e-3)
    assert frame.query("controller == 'broken'").set_index("metric").value.to_dict() == {"crashed": 1, "lost": 0}
    assert "<b>$" not in (tmp_path / "report.html").read_text() + (tmp_path / "figures/fixed.svg").read_text()
    assert pd.read_csv(tmp_path / "results.csv").controller[0] == "'" + name
    assert r"=1+1 \<b\>\$x\_\$\</b\>\|/../\&" in (tmp_path / "tables/fixed.md").read_text()
    assert r"\textless{}b\textgreater{}\$x\_\$" in (tmp_path / "tables/fixed.tex").read_text()
    assert len(list(tmp_path.glob("flights/fixed/*.npz"))) == 3


def test_seeds_give_means_intervals_and_the_flights_behind_them(tmp_path):
    options = {"baselines": [], "workers": 1}
    frame = evaluate("dslpid", [FIXED, SEEDED], out=tmp_path, seeds=3, figures=["pdf"], flights=True, **options)
    score = frame.set_index(["scenario", "metric"]).value
    each = pd.read_csv(tmp_path / "seeds.csv").query("scenario == 'seeded' and metric == 'RMSE'").value.to_numpy()
    reach = 4.3027 * each.std(ddof=1) / np.sqrt(3)
    assert len(set(each)) == 3
    assert each[0] == pytest.approx(evaluate("dslpid", SEEDED, **options).value.iloc[-1])
    assert [score["seeded", "RMSE"], score["seeded", "RMSE_high"]] == pytest.approx(each.mean() + np.r_[0, reach], 1e-4)
    assert ("fixed", "RMSE_high") not in score
    with np.load(tmp_path / "flights/seeded/dslpid-seed2-0.npz") as flight:
        assert np.linalg.norm(flight["targets"][:, :3] - flight["states"][:, :3], axis=1).mean() == pytest.approx(
            each[2]
        )
    assert (tmp_path / "figures/seeded.pdf").read_bytes().startswith(b"%PDF")


def test_a_baseline_is_flown_again_only_for_another_rig(tmp_path, monkeypatch):
    flown = []
    monkeypatch.setattr(suite, "run_scenario", lambda *job: flown.append(job[1].rate) or run_scenario(*job))
    options = {"out": tmp_path, "baselines": ["geometric"], "workers": 1}
    first, figure = evaluate("dslpid", "take_off", **options), (tmp_path / "figures/take_off.svg").read_bytes()
    assert evaluate("dslpid", "take_off", **options).equals(first)
    assert (tmp_path / "figures/take_off.svg").read_bytes() == figure
    evaluate("dslpid", "take_off", rate=60, **options)
    assert flown == [48, 48, 48, 60, 60]


def test_rates_are_pooled_over_seeds_and_one_crash_leaves_no_mean():
    low, high = wilson_interval(200, 200)
    perfect = {"all": {"held": 1.0, "held_low": low, "held_high": high, "draws": 200}}
    assert over_seeds([perfect] * 3)["all"]["held_low"] == pytest.approx(wilson_interval(600, 600)[0])
    assert over_seeds([perfect] * 3, same_draws=True)["all"]["held_low"] == pytest.approx(low)
    assert over_seeds([{"x": {"crashed": 0.0, "RMSE": 1.0}}, {"x": {"crashed": 1.0}}]) == {"x": {"crashed": 0.5}}


def test_models_that_differ_only_in_seed_also_get_a_mean(variant):
    models = [variant("net1.h5", seed=1), variant("net2.h5", seed=2), variant("wide.h5", seed=3, network={})]
    results = run_suite(models, FIXED, baselines=[], workers=1)
    assert results.lineup.groups == {"net (2 seeds)": ["net1", "net2"]}
    assert results.lineup.notes == []
    scores = results.scenarios[0].scores
    assert scores["net (2 seeds)"]["x"]["RMSE_high"] == pytest.approx(scores["net1"]["x"]["RMSE"])


def test_models_from_different_datasets_are_not_compared_without_a_word(variant, tmp_path):
    models = [variant("new.h5", dataset_hash="aaaa"), variant("stale.h5", dataset_hash="bbbb")]
    with pytest.warns(UserWarning, match="different datasets.*new from aaaa; stale from bbbb"):
        evaluate(models, FIXED, out=tmp_path, baselines=[], workers=1)
    assert "different datasets" in (tmp_path / "report.html").read_text()


def test_a_controller_may_take_no_part_in_a_scenario(tmp_path):
    choosy = replace(FIXED, run=lambda rig: FIXED.run(rig) if rig.rate == 240 else Outcome({}))
    frame = evaluate("robust", choosy, out=tmp_path, rivals=False, workers=1)
    assert set(frame.controller) == {"dslpid_240"}
    assert "| x | – | – | **" in (tmp_path / "tables/fixed.md").read_text()


def answers(**rmse):
    """To made-up errors on the lemniscate: a number, an interval's ends, or None for a crash."""

    def scores(value):
        low, high = np.broadcast_to(value or 0.0, 2)
        return {"0.2Hz": {"RMSE": (low + high) / 2, "RMSE_low": low, "RMSE_high": high} if value else {"crashed": 1}}

    lineup = line_up(["imitation", "robust"], ["dslpid_240", "dslpid_retuned"])
    findings = ScenarioResults(SCENARIOS["lemniscate"], {name: scores(rmse[name]) for name in lineup.rigs}, {}, {}, {})
    return verdict.answers(Results(lineup, 1, [findings]))


@pytest.mark.parametrize(
    ("student", "tuned", "rival", "words", "record"),
    [
        (0.21, 0.01, 0.1, ("Yes.", "Yes."), "wins 1"),
        (0.23, 0.15, 0.1, ("No.", "No."), "loses 1 (lemniscate)"),
        (None, 0.15, None, ("No.", "Yes."), "wins 1"),
        (0.1, None, None, ("Yes.", "No."), "loses 1"),
        (0.2, (0.05, 0.1), (0.09, 0.14), ("Yes.", "No."), "ties 1"),
    ],
)
def test_the_two_answers_follow_the_scores(student, tuned, rival, words, record):
    imitation, contest = answers(imitation=student, robust=tuned, dslpid_240=0.2, dslpid_retuned=rival)
    assert (imitation.word, contest.word) == words
    assert record in contest.reason


def test_a_wide_table_carries_on_below():
    lines = str(Table(["case", *"abcdef"], [[Cell("x"), *[Cell("9" * 30)] * 6]])).splitlines()
    assert [line.split()[:2] for line in lines[::3]] == [["case", "a"], ["case", "d"]]
    assert max(map(len, lines)) <= 100
