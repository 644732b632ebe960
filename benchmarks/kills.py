"""Kills each long command at random moments until it ends, and compares it with an unbroken run.

python benchmarks/kills.py [tune dataset finetune rl]
"""

import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from quadmimic.control.neural.model import load_model
from quadmimic.dataset import load_dataset
from quadmimic.rl.policy import load_policy
from quadmimic.rl.tasks import TASKS

RECIPE = """extends = "smoke"
training.steps = 200
search.families = ["ann", "ann_feedback"]
search.max_epochs = 9
finetune.updates = 400
rl.iterations = 1000
"""


def weights(layers):
    return [layer.kernel for layer in layers]


# A command's arguments, its file, how to read that, and how many kills it gets.
CASES = {
    "dataset": ("dataset --out {}/out.h5", "out.h5", lambda path: load_dataset(path).hash, 6),
    "tune": ("tune --out {}", "best.h5", lambda path: weights(load_model(path).layers), 50),
    "finetune": (
        "finetune architectures/trained.h5 --out {}/out.h5",
        "out.h5",
        lambda path: weights(load_model(path).layers),
        4,
    ),
    "rl": (
        "rl train takeoff --out {}/out.h5",
        "out.h5",
        lambda path: weights(load_policy(TASKS["takeoff"], path).layers),
        4,
    ),
}


def launch(arguments, home):
    command = [sys.executable, "-m", "quadmimic", *arguments.split(), "--recipe=recipe.toml"]
    return subprocess.Popen(command, cwd=home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def saved_progress(folder):
    with suppress(FileNotFoundError):  # a run that ends clears its checkpoints
        return {path: path.stat().st_mtime_ns for path in folder.glob(".progress/*/*.npz")}
    return {}


def torment(name, home):
    arguments, file, read, kills = CASES[name]
    whole, broken, began = home / f"{name}-whole", home / f"{name}-broken", time.perf_counter()
    assert launch(arguments.format(whole), home).wait() == 0
    longest, killed, with_progress = min(time.perf_counter() - began, 9), 0, 0
    broken.mkdir()
    (broken / file).write_bytes((whole / file).read_bytes())  # an earlier good file, which must always open
    while killed < kills:
        before, process = saved_progress(broken), launch(arguments.format(broken), home)
        # Most of a short run is start-up, so every other kill waits until some work has been saved.
        patient = name != "dataset" and killed % 2
        while patient and process.poll() is None and saved_progress(broken) == before:
            time.sleep(0.05)
        try:
            assert process.wait(random.random() * (1 if patient else longest)) == 0
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGKILL if killed % 4 else signal.SIGINT)
            process.wait()
            killed, with_progress = killed + 1, with_progress + bool(saved_progress(broken))
        read(broken / file)
        if name == "tune":
            assert before.items() <= saved_progress(broken).items(), "a finished trial was lost or run again"
    (broken / file).unlink()
    assert launch(arguments.format(broken), home).wait() == 0
    same = all(map(np.array_equal, read(broken / file), read(whole / file), strict=True))
    print(f"{name}: {killed} kills, {with_progress} with work saved; no file damaged; ", end="")
    print(f"the result is {'the same as' if same else 'not'} the unbroken run's", flush=True)


with tempfile.TemporaryDirectory() as scratch:
    Path(scratch, "recipe.toml").write_text(RECIPE)
    for arguments in ("dataset", "train"):
        assert launch(arguments, scratch).wait() == 0
    for name in sys.argv[1:] or CASES:
        torment(name, Path(scratch))
