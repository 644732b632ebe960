"""The rule for outputs, as each command keeps it."""

import shutil
from contextvars import Context

import pytest

from quadmimic.base.files import check_output, locking_outputs
from quadmimic.base.recipes import NAMED_RECIPES
from quadmimic.control.neural.model import load_model
from quadmimic.physics.airframe import SHIPPED_AIRFRAMES


@pytest.fixture
def files(tmp_path, dataset_file):
    """Inputs of every kind, with links to them under the names that an output may have."""
    (tmp_path / "path.csv").write_text("x,y,z\n0,0,1\n0.1,0,1\n")
    (tmp_path / "mine.h5").write_bytes(load_model("imitation").content)
    shutil.copy(dataset_file, tmp_path / "d.h5")
    shutil.copy(SHIPPED_AIRFRAMES / "cf2x.toml", tmp_path / "drone.toml")
    shutil.copy(NAMED_RECIPES / "smoke.toml", tmp_path / "recipe.toml")
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/results.csv").symlink_to(tmp_path / "mine.h5")
    (tmp_path / "linked/quadmimic.onnx").symlink_to(tmp_path / "mine.h5")
    (tmp_path / "linked/best.h5").symlink_to(tmp_path / "d.h5")
    return lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "arguments",
    [
        "fly robust path.csv --log path.csv",
        "fly mine.h5 hover --plot ./mine.h5",
        "fly dslpid hover --airframe drone.toml --video drone.toml",
        "info d.h5 --plot d.h5",
        "dataset --recipe recipe.toml --out recipe.toml",
        "dataset --airframe drone.toml --out drone.toml",
        "import path.csv --out path.csv",
        "identify path.csv --airframe drone.toml --out drone.toml",
        "train --dataset d.h5 --out d.h5",
        "train --dataset d.h5 --recipe recipe.toml --out recipe.toml",
        "tune --dataset d.h5 --out linked",
        "finetune mine.h5 --out mine.h5",
        "finetune dslpid --recipe recipe.toml --out recipe.toml",
        "finetune geometric --airframe drone.toml --out drone.toml",
        "export mine.h5 --format onnx --out linked",
        "evaluate mine.h5 --out linked",
    ],
)
def test_an_output_that_is_an_input_is_refused(run, files, arguments):
    before = files()
    assert "also an input" in run(*arguments.split(), status=2)
    assert files() == before


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        ("dataset", "dataset/flights.h5"),
        ("import path.csv", "dataset/flights.h5"),
        ("identify path.csv", "airframe.toml"),
        ("info d.h5 --plot a.png", "a.png"),
        ("train --dataset d.h5", "architectures/trained.h5"),
        ("tune --dataset d.h5", "architectures/lstm.h5"),
        ("finetune imitation", "architectures/finetuned.h5"),
        ("window --dataset d.h5", "results/window/report.html"),
        ("rl train rate", "architectures/rate.h5"),
        ("rl evaluate rate", "results/rate/report.html"),
        ("evaluate dslpid", "results/report.html"),
        ("fly dslpid hover --log a.csv", "a.csv"),
        ("export robust --format c", "export/quadmimic.c"),
    ],
)
def test_an_output_that_another_run_is_making_is_refused(run, files, arguments, output):
    with locking_outputs():
        check_output(output)
        assert f"Another run is making {output}" in Context().run(run, *arguments.split(), status=2)


@pytest.mark.parametrize("command", ["dataset", "import path.csv", "identify path.csv", "train", "finetune dslpid"])
def test_a_folder_is_not_written_as_a_file(run, files, tmp_path, command):
    dataset = ["--dataset=d.h5"] * (command == "train")
    assert "is a folder" in run(*command.split(), *dataset, "--out=new/", status=2)
    assert not (tmp_path / "new").exists()


def test_a_users_file_is_kept_and_our_own_report_is_not(run, tmp_path):
    for name in ("real.csv", "results.csv"):
        (tmp_path / name).write_text(name)
    scoring = ("evaluate", "dslpid", "--scenario=payload", "--baselines=none", "--out=.")
    assert "Kept the earlier real.csv as previous" in run("fly", "dslpid", "hover", "--seconds=0.2", "--log=real.csv")
    assert "Kept the earlier results.csv" in run(*scoring)
    assert "Kept" not in run(*scoring, "--rate=60")
    assert {each.read_text() for each in (tmp_path / "previous").iterdir()} == {"real.csv", "results.csv"}


@pytest.mark.parametrize(("name", "start"), [("a.pdf", b"%PDF"), ("a.SVG", b"<?xml")])
def test_a_figure_has_the_format_of_its_name(run, tmp_path, name, start):
    run("fly", "dslpid", "hover", "--seconds=0.2", "--plot", name)
    assert (tmp_path / name).read_bytes().startswith(start)
