"""The manual's snippets run, its commands parse, its links lead somewhere, and its reference is the code's."""

import ast
import inspect
import re
import runpy
import shlex
import shutil
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

from quadmimic.cli.main import parser
from quadmimic.control.neural.model import load_model
from quadmimic.evaluation.scenarios import SCENARIOS
from quadmimic.logs.column_map import load_maps
from quadmimic.physics.airframe import load_airframe
from quadmimic.training.recipe import load_recipe

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = {path.stem: path for path in (ROOT / "README.md", *sorted(DOCS.glob("*.md")))}
MAX_WORDS = 15_000
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
TOML_READERS = {"your-drone": load_airframe, "logs": load_maps, "pipeline": load_recipe}
OTHER_MAKEFILES = ("px4_sitl", "CRAZYFLIE_BASE", "defconfig")  # PX4's and an export's
reference = runpy.run_path(str(DOCS / "reference.py"))


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, language):
    return [code for each, code in FENCE.findall(text(page)) if each == language]


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


def spans(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", FENCE.sub("", text(page)))]


def run_snippets(page):
    """In order, as one program. Returns its names."""
    names = {}
    for code in blocks(page, "python"):
        exec(compile(code, PAGES[page].name, "exec"), names)
    return names


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readme_flies_on_three_rotors():
    names = run_snippets("README")
    assert np.round(names["state"].position, 1).tolist() == [1, 0, 50]
    assert names["controller"].status.rotor_health.round().tolist() == [0, 1, 1, 1]


def test_the_tutorial_flies_its_route():
    # `robust` stands in for what `make` trains. Both are a network on the geometric law, for the Crazyflie.
    Path("architectures").mkdir()
    Path("architectures/finetuned.h5").write_bytes(load_model("robust").content)
    assert run_snippets("tutorial")["state"].position == pytest.approx((2, 2, 51), abs=0.05)


def test_an_export_is_called(run):
    pytest.importorskip("onnxruntime")
    run(*next(span for span in spans("export") if span.startswith("quadmimic export")).split()[1:])
    assert np.isfinite(run_snippets("export")["rpm"]).all()


def test_a_dataset_is_read():
    Path("dataset").mkdir()
    shutil.copy(ROOT / "tests/data/dataset_v2.h5", "dataset/flights.h5")
    assert {"flight", "split", "time"} <= set(run_snippets("formats")["frame"])


def test_the_autopilots_snippet_fits_the_signatures():
    """It is not run, as it would arm whatever listens on its port. tests/links flies the same calls."""
    tree, names = ast.parse("\n".join(blocks("autopilots", "python"))), {}
    exec(ast.unparse([node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]), names)
    link = object.__new__(names["Link"])  # not connected
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        function = eval(ast.unparse(call.func), {**names, "link": link})
        inspect.signature(function).bind(*call.args, **{each.arg: each.value for each in call.keywords})


TESTED_ABOVE = ("README", "tutorial", "export", "formats", "autopilots")


@pytest.mark.parametrize("page", [page for page in pages_with("python") if page not in TESTED_ABOVE])
def test_snippets_run(page):
    """Those of `pipeline` and `finetuning` train, by the smoke recipe that they name, and so are slow."""
    run_snippets(page)


@pytest.mark.parametrize("page", pages_with("toml"))
def test_toml_examples_load(page):
    for code in blocks(page, "toml"):
        Path("example.toml").write_text(code, encoding="utf-8")
        assert TOML_READERS[page]("example.toml")


def check_command(words, command_parser):
    (program, *arguments), line = words, " ".join(words)
    if program == "quadmimic" and arguments:
        command_parser.parse_args(["1" if each == "N" else each for each in arguments])
    elif program == "make" and not any(name in line for name in OTHER_MAKEFILES):
        makefile = (ROOT / "Makefile").read_text(encoding="utf-8")
        assert all(re.search(rf"^{each}:", makefile, re.MULTILINE) for each in arguments if "=" not in each), line
    elif program in ("python", "pytest") and arguments:
        path = next(each for each in arguments if not each.startswith("-"))
        assert (ROOT / (path.replace(".", "/") + ".py" if "-m" in arguments else path)).exists(), line


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse(page):
    for code in blocks(page, "sh"):
        for line in code.splitlines():
            for is_operator, words in groupby(shlex.split(line, comments=True), "&&".__eq__):
                if not is_operator:
                    check_command(list(words), parser())

    # Within a sentence, a command may leave out what it requires, and an option may stand alone.
    lenient = parser()
    actions = [action for command in reference["commands"](lenient) for action in command._actions]
    for action in actions:
        action.required = False
    for span in spans(page):
        if span.startswith("--") and page != "results":  # which also names the benchmarks' options
            assert span.split()[0] in {name for action in actions for name in action.option_strings}, span
        elif span.startswith(("quadmimic ", "make ", "python ", "pytest ")):
            check_command(shlex.split(span), lenient)


@pytest.mark.parametrize("path", [*PAGES.values(), ROOT / "CHANGELOG.md"], ids=lambda path: path.stem)
def test_links_lead_somewhere(path):
    prose = FENCE.sub("", path.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", FENCE.sub("", target.read_text(encoding="utf-8")), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], file


def test_the_readme_leads_to_every_page_and_the_code_names_no_other():
    assert set(re.findall(r"docs/([\w-]+)\.md", text("README"))) == PAGES.keys() - {"README"}
    for path in (path for folder in ("pipeline", "benchmarks", "examples") for path in (ROOT / folder).rglob("*.py")):
        assert set(re.findall(r"docs/([\w-]+)\.md", path.read_text(encoding="utf-8"))) <= PAGES.keys(), path


def test_every_scenario_is_described():
    assert set(SCENARIOS) <= set(spans("scoring"))


def test_the_reference_is_the_codes():
    assert text("reference") == reference["page"](), "Run `python docs/reference.py`."


def test_the_manual_is_short():
    assert sum(len(text(page).split()) for page in PAGES) < MAX_WORDS
