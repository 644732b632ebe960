"""What each of our departures from the paper buys.

python benchmarks/ablation.py [table13 small loss optimizer dagger start]
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from quadmimic import collect, evaluate, finetune, train
from quadmimic.base.executors import executor
from quadmimic.dataset.windows import prepare
from quadmimic.training.recipe import load_recipe

SEARCH_SECONDS = 115  # of updates
LAST_STEP_SECONDS = 300
ADAM = {"network": {"learning_rate": 0.006}, "training": {"optimizer": "adam", "past_decay": 10.0}}
LADDER = {
    "the paper's recipe": {},
    "+ smooth teacher": {"dataset": {"teacher": "smooth", "command_noise": 0.01}},
    "+ error features": {"features": {"kind": "errors"}, "network": {"exact_hover": True}},
    "+ every-step loss": {"training": {"labels": "every_step"}},
}


def scored(label, model, seconds, scenarios=("step",)):
    frame = evaluate({"it": model}, scenarios, baselines=[], workers=1).query("controller == 'it'")
    means = frame.query("case == 'mean'").set_index(["scenario", "metric"]).value
    scores = [
        f"{name}: F1_strict {means[name, 'F1_strict']:.3g}, Q {means[name, 'Q']:.3g}"
        if (name, "F1_strict") in means
        else f"{name}: {4 * means[name, 'crashed']:.0f} of 4 crashed, {4 * means[name, 'lost']:.0f} lost"
        for name in scenarios
    ]
    return f"{label:<42}{seconds:>5.0f} s   " + "; ".join(scores)


def trained(label, recipe, scenarios=("step",)):
    dataset = collect(recipe)
    began = time.perf_counter()
    model = train(dataset, recipe)
    validation = model.design.provenance["validation"]
    return (
        scored(label, model, time.perf_counter() - began, scenarios)
        + f"; validation loss {validation['loss']:.3f}, {validation['rpm_error']:.0f} rpm"
    )


def ladder(recipe):
    recipe = recipe.overridden({"training": {"max_seconds": SEARCH_SECONDS, "validation_windows": 1024}})
    for label, change in LADDER.items():
        recipe = recipe.overridden(change)
        yield trained, label, recipe


def table13():
    """The paper's best network with Table 6's settings."""
    return ladder(load_recipe("table13"))


def small():
    """The same ladder on our default network, batch and schedule, which the budget is enough for."""
    ours = load_recipe().overridden(ADAM)
    paper = replace(load_recipe("paper"), network=replace(ours.network, exact_hover=False))
    return ladder(paper.overridden({"training": {"batch": 16, "steps": 20_000, "schedule": "cosine"}}))


def race():
    from quadmimic.training.fit import Trainer

    recipe = load_recipe().overridden(ADAM)
    scales, examples, validation = prepare(collect(recipe), recipe.features)

    def fit(labels, updates):
        """Seconds of training, with compiling, and the validation error. Each run has its whole schedule."""
        began = time.perf_counter()
        trainer = Trainer(
            recipe.network, len(recipe.features.names), replace(recipe.training, labels=labels, loss="mse"), seed=0
        )
        trainer.fit(examples, updates, recipe.network.learning_rate, np.random.default_rng(0))
        return time.perf_counter() - began, trainer.validate(validation, scales)["rpm_error"]

    fit("last_step", 1)  # TensorFlow's own start-up counts for neither
    each = (fit("last_step", 9000)[0] - fit("last_step", 1000)[0]) / 8000
    seconds, goal = fit("last_step", round(LAST_STEP_SECONDS / each))
    lines = [f"last step: {goal:.1f} rpm after {seconds:.0f} s"]
    for updates in (2000, 3000, 4000, 6000, 8000, 12_000, 24_000, 48_000):
        ours, error = fit("every_step", updates)
        lines.append(f"every step: {error:.1f} rpm after {ours:.1f} s, {seconds / ours:.1f} × sooner")
        if error <= goal:
            break
    return "\n".join(lines)


def loss():
    return [(race,)]


def optimizer():
    for name, rate, steps in (
        ("soap", 0.01, 2500),
        ("adam", 0.006, 2500),
        ("adam", 0.012, 2500),
        ("adam", 0.006, 10_000),
    ):
        changes = {"network": {"learning_rate": rate}, "training": {"optimizer": name, "steps": steps}}
        yield trained, f"{name} at {rate}, {steps} updates", load_recipe().overridden(changes)


def dagger():
    """Two rounds, beside as many updates without them."""
    for family in ("lstmcnn", "ann_feedback"):
        for rounds, steps in ((0, 10_000), (2, 5000)):
            changes = {"network": {"family": family}, "training": {"dagger_rounds": rounds, "steps": steps}}
            yield (
                trained,
                f"{family}, {rounds} rounds",
                load_recipe().overridden(ADAM).overridden(changes),
                ("step", "sweep"),
            )


def finetuned(from_scratch, updates):
    settings = {"updates": updates, "from_scratch": from_scratch, "mount": False}
    recipe = load_recipe("agile").overridden({"finetune": settings})
    label, began = f"{'random' if from_scratch else 'imitation'} start, {updates} updates", time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        done = finetune("imitation", recipe, Path(folder, "model.h5"))
        line = scored(label, done.path, time.perf_counter() - began, ("step", "sweep"))
    totals = [round(entry["total"], 3) for entry in done.improvement.history]
    return f"{line}\n  objective at each checkpoint: {totals}"


def start():
    return [(finetuned, from_scratch, updates) for updates in (2000, 10_000) for from_scratch in (False, True)]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (table13, small, loss, optimizer, dagger, start)}
    with executor() as pool:
        for future in [pool.submit(*job) for name in sys.argv[1:] or parts for job in parts[name]()]:
            print(future.result(), flush=True)
