import numpy as np
import pandas as pd
import pytest

from quadmimic import DSLPIDControl, evaluate
from quadmimic.evaluation.scenarios import SCENARIOS


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    evaluate(["imitation", "agile", "robust"], out=folder, rivals=False, workers=1)
    return folder


@pytest.fixture(scope="module")
def score(report):
    return pd.read_csv(report / "results.csv").set_index(["controller", "scenario", "case", "metric"]).value.to_dict()


def test_dslpid_scores_what_upstreams_does(score):
    upstream = {
        "x": (10.40, 5.69, 4.00e-4, 6.26),
        "z": (1.221, 1.468, 1.43e-4, 37.7),
        "yaw": (0.392, 0.099, 9.91e-6, 4.99),
    }
    for axis, expected in upstream.items():
        assert [score["dslpid_240", "step", axis, name] for name in ("Ts", "Os", "ITSE", "Q")] == pytest.approx(
            expected, rel=0.01
        )
    assert score["dslpid_48", "step", "x", "Ts"] > 14  # a chaotic limit cycle
    assert score["dslpid_48", "step", "mean", "Q"] == pytest.approx(516, rel=0.1)
    assert score["dslpid_240", "lemniscate", "0.2Hz", "RMSE"] == pytest.approx(0.253, rel=0.02)
    assert ("dslpid_240", "lemniscate", "0.3Hz", "RMSE") not in score
    assert score["dslpid_48", "envelope", "all", "held_low"] < 0.13 < score["dslpid_48", "envelope", "all", "held_high"]


@pytest.mark.parametrize(
    ("key", "most"),
    {
        "imitation step mean F1_strict": 1.10,
        "imitation sweep mean F1_strict": 1.10,
        "imitation step mean Q": 17,
        "agile step mean F1_strict": 0.27,
        "agile sweep mean F1_strict": 0.30,
        "agile step x ITSE": 6e-5,
        "agile step y ITSE": 6e-5,
        "agile step z ITSE": 2e-5,
        "agile step yaw ITSE": 1.5e-6,
        "agile step mean Q": 80,
        "robust step mean Q": 80,
        "agile lemniscate 0.2Hz RMSE": 0.03,
        "agile lemniscate 0.3Hz RMSE": 0.08,
        "robust lemniscate 0.2Hz RMSE": 0.08,
        "robust envelope all median_error": 0.01,
        "agile payload x1.2 hover_error": 0.005,
        "robust payload x1.2 hover_error": 0.005,
    }.items(),
)
def test_shipped_models_keep_their_errors_down(score, key, most):
    assert score[tuple(key.split())] <= most


def test_shipped_models_hold_and_recover(score):
    assert score["robust", "envelope", "all", "held"] >= 0.99
    for name in ("agile", "robust"):
        assert score[name, "recovery", "all", "recovered"] >= 0.95
        assert score[name, "big_step", "all", "largest_safe_step"] == 20
        assert score[name, "downwash", "lower", "crashed"] == score[name, "lemniscate", "0.3Hz", "lost"] == 0


def test_the_report_is_whole_and_offline(report):
    page = (report / "report.html").read_text()
    assert page.index("Verdict</h2>") < page.index("Step response</h2>")
    assert page.count('src="data:image/png') == page.count("src=") == len(SCENARIOS)
    assert "not an input" in page


class Foreign:
    def reset(self):
        self.pid = DSLPIDControl()

    def computeControlFromState(self, *arguments):
        return self.pid.computeControlFromState(*arguments)


class Broken(Foreign):
    def computeControlFromState(self, *arguments):
        return np.full(4, np.nan), None, None


def test_any_object_is_scored_and_its_name_stays_text(tmp_path):
    name = "=1+1 <b>$x_$</b>"
    frame = evaluate({name: Foreign(), "broken": Broken()}, ["payload"], out=tmp_path, workers=1)
    errors = frame.query("metric == 'hover_error'").set_index("controller").value
    assert errors[name] == pytest.approx(errors["dslpid_48"], rel=1e-3)
    assert frame.query("controller == 'broken'").set_index("metric").value.to_dict() == {"crashed": 1, "lost": 0}
    assert "<b>" not in (tmp_path / "report.html").read_text()
    assert pd.read_csv(tmp_path / "results.csv").controller[0] == "'" + name
