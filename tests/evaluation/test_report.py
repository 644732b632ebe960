import io
import re
import shutil
import subprocess
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest

from quadmimic import DSLPIDControl, evaluate
from quadmimic.control.neural.model import load_model
from quadmimic.evaluation import suite, verdict
from quadmimic.evaluation.charts import chart
from quadmimic.evaluation.intervals import over_seeds
from quadmimic.evaluation.lineup import line_up
from quadmimic.evaluation.metrics import wilson_interval
from quadmimic.evaluation.results import Results, ScenarioResults
from quadmimic.evaluation.runs import Failures, run_scenario
from quadmimic.evaluation.scenario import Axes, Outcome, Scenario, score_cases, until_failure
from quadmimic.evaluation.scenarios import SCENARIOS
from quadmimic.evaluation.suite import run_suite
from quadmimic.evaluation.tables import Cell, Table, scores_table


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
    assert page.index("How does agile fly cf2x?") < page.index("Step response<") and "its teacher?" not in page
    on_this_drone = [each for each in SCENARIOS.values() if not each.any_airframe]
    assert page.count("<figure") == len(list(tmp_path.glob("figures/*.svg"))) == len(on_this_drone)
    assert not re.search(r"src=|url\(|href=\"\w+:", page)
    assert re.search(r"agile .* margins", (tmp_path / "tables/controllers.md").read_text())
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
    assert (tmp_path / "tables/fixed.md").read_text().startswith("| RMSE (m) ↓ | dslpid_240 |\n")
    assert "**dslpid_240**" in (tmp_path / "tables/ranking.md").read_text()  # not to fly is not to be safe


def made_up(**outcomes):
    """Results on the lemniscate, from each one's error and crashes in 100. An error is m, an interval or None."""

    def scores(value):
        low, high = np.broadcast_to(value or 0.0, 2)
        return {"0.2Hz": {"RMSE": (low + high) / 2, "RMSE_low": low, "RMSE_high": high} if value else {"crashed": 1}}

    lineup = line_up(list(outcomes)[:1], list(outcomes)[1:])
    errors = {name: scores(error) for name, (error, _) in outcomes.items()}
    failures = {name: Failures(100, crashed) for name, (_, crashed) in outcomes.items()}
    return Results(lineup, 1, [ScenarioResults(SCENARIOS["lemniscate"], errors, {}, {}, {}, failures)])


@pytest.mark.parametrize(
    ("ours", "theirs", "word", "reason"),
    [
        ((0.01, 1), (0.1, 0), "robust.", "about as safe, it wins 1, ties 0 and loses 0."),
        ((0.1, 0), (0.01, 1), "geometric.", "crashed in 1 of its 100 flights (in lemniscate)"),
        ((0.1, 0), (0.01, 70), "robust.", "fails on 70% of its flights, it wins 0, ties 0 and loses 1 (lemniscate)"),
        ((0.01, 3), (0.1, 0), "geometric.", "fails on 3%"),
        (((0.05, 0.1), 0), ((0.09, 0.14), 0), "robust.", "ties 1"),
        ((None, 90), (None, 60), "None is reliable in these scenarios. The best is geometric.", "ties 1"),
    ],
)
def test_the_recommendation_puts_safety_before_scores(ours, theirs, word, reason):
    answer = verdict.recommendation(made_up(robust=ours, geometric=theirs))
    assert answer.word == word and reason in answer.reason


def test_a_loss_to_an_unsafe_rival_stays_in_view():
    answer = verdict.recommendation(made_up(robust=(0.1, 0), geometric=(0.2, 0), geometric_agile=(0.01, 85)))
    assert "loses head to head to geometric_agile (85% failed)" in answer.reason
    assert ("lemniscate",) in [cell.links for cell in answer.table.rows[-1]]


@pytest.mark.parametrize(("error", "word"), [(0.21, "Yes."), (0.23, "No."), (None, "No.")])
def test_a_student_is_compared_with_its_teacher(error, word):
    answer = verdict.imitation(made_up(imitation=(error, 70), dslpid_240=(0.2, 0)))
    assert answer.word == word and ("fails on 70%" in answer.reason) == (word == "Yes.")


def test_the_student_is_not_asked_about_without_its_teacher():
    assert verdict.imitation(made_up(imitation=(0.2, 0), geometric=(0.2, 0))) is None


def row_of(metric, *values, **flags):
    scores = {str(index): {"x": {metric: value, **flags}} for index, value in enumerate(values)}
    table = scores_table(scores, ["x"], [metric])
    return [table.header[0], *(cell.text + "*" * (cell.style == "best") for cell in table.rows[0][1:])]


def test_a_row_has_one_unit_its_direction_and_no_winner_of_a_tie():
    assert row_of("RMSE", 0.00223, 8.41e-4, 0.253) == ["RMSE (mm) ↓", "2.23", "0.841*", "253"]
    assert row_of("ITSE", 4e-4, 9.91e-6, 2e-11) == ["ITSE (×1e-6) ↓", "400", "9.91", "0.00002*"]
    assert row_of("RMSE", 0.00223, 0.00228) == ["RMSE (mm) ↓", "2.23", "2.28"]
    assert row_of("RMSE", 0.00223, 0.00228, 0.01) == ["RMSE (mm) ↓", "2.23*", "2.28*", "10"]
    assert row_of("motor_lag", 0.2, motor_lag_at_limit=1) == ["motor_lag (s) ↑", "≥ 0.2"]


def test_a_crash_is_counted_and_ends_its_curve_whatever_the_scenario_scores():
    def run(rig):
        pushes = np.zeros((rig.rate, 6, 2))
        pushes[:, 2, 1] = -2.0  # N, more than the second drone can lift
        flights = rig.fly(rig.hold(1, np.zeros(2), 0, 1, 0), pushes=pushes)
        curves = {str(each): until_failure(flights, each, flights.times, flights.states[:, 2, each]) for each in (0, 1)}
        return Outcome({"x": {"RMSE": 0.0}}, curves)

    flown = run_scenario(replace(FIXED, run=run), line_up("dslpid", []).first, 1, None)
    (_, hovering), (_, falling) = flown.outcome.curves.values()
    assert flown.failures == Failures(flights=2, crashed=1, lost=0)
    assert np.isfinite(hovering).all() and np.isnan(falling[-24:]).all() and np.nanmin(falling) < 0.05


def test_the_page_keeps_a_long_curves_peak_and_breaks_between_drones():
    times, errors = np.arange(5000) / 100, np.zeros((5000, 2))
    errors[1234, 1] = 0.0123456
    (panel,) = chart({"mine": {"error": (times, errors)}}, Axes()).as_json()["panels"]
    (curve,) = panel["curves"]
    assert len(curve["y"]) < 400 and curve["y"].count(None) == 1 and not curve["failed"]
    assert (12.34, 0.01235) in zip(curve["x"], curve["y"], strict=True)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_tables_compile(tmp_path):
    controllers = {r"a_b & 50% #1 ~^{$\x} <[*]|>": "imitation", "geometric": "geometric"}
    scenarios = [SEEDED, "step", "margins", "calm"]
    evaluate(
        controllers, scenarios, out=tmp_path, baselines=["dslpid_240"], seeds=2, figures=[], simulator="twin", workers=1
    )
    tables = "\n\n".join(rf"\input{{tables/{path.name}}}" for path in tmp_path.glob("tables/*.tex"))
    assert all(name in tables for name in ("ranking", "rivals", "student", "crashes", "comparison", "margins"))
    source = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
    (tmp_path / "paper.tex").write_text(source)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout


def test_a_wide_table_carries_on_below():
    lines = str(Table(["case", *"abcdef"], [[Cell("x"), *[Cell("9" * 30)] * 6]])).splitlines()
    assert [line.split()[:2] for line in lines[::3]] == [["case", "a"], ["case", "d"]]
    assert max(map(len, lines)) <= 100
