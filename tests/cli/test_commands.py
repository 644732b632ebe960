import argparse
import io
import re
import subprocess
import sys

import pandas as pd
import pytest
from PIL import Image

from quadmimic.cli.main import main, parser
from quadmimic.dataset import load_dataset


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dataset --recipe smoek", "or one of: agile, fleet"),
        ("dataset --seed -1", "seed must be from 0"),
        ("dataset --rate 20", "rate must be from 25 to 500"),
        ("dataset --simulator gazebo", "Choose from: twin"),
        ("dataset --teacher nowhere:Thing", "no module 'nowhere'"),
        ("dataset --teacher examples/lqr_teacher.py:LQR", "examples.lqr_teacher:LQR"),
        ("dataset --out .", "is a folder"),
        ("tune", "Make it with `quadmimic dataset`"),
        ("tune --family lstmcn", "Did you mean 'lstmcnn'"),
        ("evaluate missing.h5", "does not exist"),
        ("evaluate robust --scenario stpe", "Did you mean 'step'"),
        ("evaluate robust --rate 5 --scenario payload", "does not fly at 5 Hz"),
        ("finetune agile --rate 100", "keeps its rate"),
        ("fly robust lemniscat", "Did you mean 'lemniscate'"),
        ("fly robust --seconds nan", "A flight lasts"),
        ("fly robust --video a.avi", ".gif or .mp4"),
        ("fly robust --log a.png", "End it in .csv"),
        ("fly robust --plot a --log a", "two outputs"),
        ("fly robust hover --drone 1", "has none"),
        ("fly universal mine.toml", "say --airframe mine.toml"),
        ("export robust --format onnx --out model.onnx", "Give one such as model."),
        ("evaluate robust --out report.html", "--out is a folder"),
        ("tune --out best.h5", "--out is a folder"),
        ("window --out report.html", "--out is a folder"),
        ("rl evaluate takeoff --out results.csv", "--out is a folder"),
        ("dataset --out new/", "is a folder"),
        ("dataset --out flights.csv", "End it in .h5"),
        ("evaluate robust --seeds 0", "from 1 to 100"),
        ("evaluate robust --figures gif", "Choose from: svg"),
        ("import missing.csv", "does not exist"),
        ("export robust --format c --hover-pwm 0.7", "hover PWM must be"),
        ("rl train take-of", "Did you mean 'takeoff'"),
    ],
)
def test_a_mistake_exits_2_with_one_message(run, arguments, message):
    printed = run(*arguments.split(), status=2)
    assert message in printed
    assert len([line for line in printed.splitlines() if not line.endswith(" to go")]) == 1  # besides any progress


def test_a_missing_dependency_is_named_with_the_remedy(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "quadmimic.simulation.bullet", None)
    printed = run("fly", "dslpid", "hover", status=2)
    assert "bullet" in printed
    assert "pip install ." in printed


def test_a_locale_without_our_symbols_does_not_stop_a_command(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    assert main(["fly", "dslpid", "hover", "--seconds=0.2"]) == 0
    assert b"yaw RMSE" in written.getvalue()


def test_help_and_info_do_not_import_tensorflow(dataset_file):
    script = f"""
import sys
from quadmimic.cli.main import main, parser
parser().format_help(), main(["info", "robust"]), main(["info", {str(dataset_file)!r}])
sys.exit("tensorflow" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert all(words in printed for words in ("multiply-adds", "Flights by duration", "Flights by signal", "Targets"))


def test_every_option_has_help():
    def unexplained(command):
        for action in command._actions:
            if isinstance(action, argparse._SubParsersAction):
                yield from (name for each in action.choices.values() for name in unexplained(each))
            elif not action.help:
                yield f"{command.prog} {action.dest}"

    assert list(unexplained(parser())) == []


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [("--version", r"^quadmimic \d+\.\d+"), ("--help", "recovery.*cf2x"), ("evaluate --help", "recovery.*cf2x")],
)
def test_help_lists_the_version_scenarios_and_airframes(capsys, arguments, expected):
    with pytest.raises(SystemExit, match="0"):
        main(arguments.split())
    assert re.search(expected, capsys.readouterr().out, re.DOTALL)


def test_fly_writes_what_is_asked_and_import_reads_its_log(run, tmp_path):
    assert "RMSE" in run("fly", "robust", "--seconds=3", "--plot=a.png", "--log=a.csv", "--video=a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 60
    run("fly", "dslpid", "step", "--seconds=0.5", "--video=a.mp4")
    assert b"ftyp" in (tmp_path / "a.mp4").read_bytes()[:12]
    run("import", "a.csv", "--out=a.h5")
    run("info", "a.h5", "--plot=coverage.png")
    assert len(load_dataset(tmp_path / "a.h5").flights[0]) == 144
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("a.png", "coverage.png"))


def test_window_recommends_a_length_that_it_tried(run, dataset_file, tmp_path):
    (tmp_path / "recipe.toml").write_text("network.family = 'ann'\ntraining.steps = 250\nsearch.workers = 1")
    printed = run("window", "--dataset", dataset_file, "--recipe=recipe.toml", "--lengths", 2, 16)
    assert "window = 2." in printed or "window = 16." in printed
    scores = pd.read_csv(tmp_path / "results/window/results.csv").pivot(index="case", columns="metric", values="value")
    assert (scores.P * scores.MSE * scores.inference_us).tolist() == pytest.approx([1e6, 1e6])
