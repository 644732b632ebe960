"""Commands that train: tune, train, finetune, window and rl."""

import math
from argparse import Namespace
from pathlib import Path
from typing import Any

from quadmimic.base.files import HDF5, check_output, set_aside
from quadmimic.cli.options import (
    DATASET,
    MODELS,
    RESULTS,
    add_drone,
    add_out,
    add_out_file,
    add_output,
    add_recipe,
    check_folder,
    command,
    fail,
)

FAMILIES = "ann, ann_feedback, lstm, lstmcnn or clstm"
SHOWN = {
    "family": "family", "multiply_adds": "multiply-adds", "rpm_error": "validation rpm", "test_rpm_error": "test rpm",
    "F1_strict": "F1_strict", "Q": "Q", "far_failures": "far misses", "path_error": "path (m)", "flight_score": "score",
}  # fmt: skip
TASKS = "rate, takeoff or motor-failure"


def add_commands(commands: Any) -> None:
    parsers = {run: command(commands, run.__name__, run) for run in (tune, train, finetune, window)}
    for run, parser in parsers.items():
        add_recipe(parser)
        if run is not finetune:
            parser.add_argument("--dataset", type=Path, default=DATASET, help=f"to learn from (default: {DATASET})")

    add_out(parsers[tune], MODELS, "the folder for the models")
    parsers[tune].add_argument("--family", nargs="+", action="extend", help=FAMILIES)
    parsers[tune].add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")
    parsers[tune].add_argument("--workers", type=int, help="local processes (default: one a core, up to 8)")

    add_out_file(parsers[train], MODELS / "trained.h5", "the model to write")
    parsers[train].add_argument("--family", help=FAMILIES)

    parsers[finetune].add_argument("model", help="a model; or geometric, dslpid or a gains file, to tune its gains")
    add_out_file(parsers[finetune], None, f"the file to write (default: {MODELS}/finetuned.h5 or .toml)")
    add_drone(parsers[finetune])
    parsers[finetune].add_argument(
        "--minutes", type=float, help="finish within this time, with fewer updates if need be"
    )
    add_output(parsers[finetune])

    add_out(parsers[window], RESULTS / "window", "the folder for the report")
    parsers[window].add_argument("--lengths", nargs="+", type=int, metavar="STEPS", help="the windows to try")

    actions = commands.add_parser("rl", help="Train or score a reinforcement-learning task.")
    actions = actions.add_subparsers(metavar="ACTION", required=True)
    parser = command(actions, "train", rl_train)
    parser.add_argument("task", help=TASKS)
    add_recipe(parser)
    add_out(parser, None, f"the policy to write, or its folder (default: {MODELS}/TASK.h5)")
    parser = command(actions, "evaluate", rl_evaluate)
    parser.add_argument("task", help=TASKS)
    parser.add_argument("model", nargs="?", help="a policy, or its folder (default: the shipped one)")
    parser.add_argument("--model", dest="named_model", metavar="MODEL", help="the same, as an option")
    parser.add_argument("--seed", type=int, default=0, help="of the episodes, which training never draws")
    add_out(parser, None, f"the folder for the report (default: {RESULTS}/TASK)")


def tune(options: Namespace) -> int:
    """Search each family with Hyperband, and keep the best fliers."""
    from quadmimic.training.tune import tune

    check_folder(options.out)
    board = tune(
        options.dataset, options.recipe, options.out, options.scheduler,
        families=options.family, seed=options.seed, workers=options.workers,
    )  # fmt: skip
    finalists = board[board.finalist].filter(list(SHOWN)).rename(columns=SHOWN)
    print(f"The finalists of {(~board.finalist).sum()} trials, flown in the twin. The lowest score wins.")
    print(finalists.to_string(index=False, na_rep="-", float_format=_score))
    if board.best.failed:
        return fail(f"No finalist passed validation. They are in {set_aside(options.out / 'best.h5').parent}.")
    print(f"Wrote {options.out / 'best.h5'} ({board.best.design.family}), the families' models and leaderboard.csv.")
    return 0


def train(options: Namespace) -> int:
    """Train the one network that the recipe's [network] describes."""
    from quadmimic.training.tune import train

    model = train(options.dataset, options.recipe, options.out, family=options.family, seed=options.seed)
    print(", ".join(f"{name} {_score(value)}" for name, value in model.design.provenance["validation"].items()))
    if model.failed:
        return fail(f"The model failed validation. It is in {set_aside(Path(options.out))}.")
    print(f"Wrote {options.out}.")
    return 0


def _score(value: float) -> str:
    return "failed" if math.isinf(value) else f"{value:.4g}"


def finetune(options: Namespace) -> int:
    """Improve a model, or a classical controller's gains, by gradients through the twin."""
    from quadmimic.training.finetuning.run import finetune

    done = finetune(
        options.model, options.recipe, options.out, airframe=options.airframe, rate=options.rate,
        output=options.output, minutes=options.minutes, seed=options.seed,
    )  # fmt: skip
    path, result = done.path, done.improvement
    print(f"{'validation':<12}{'before':>10}{'after':>10}")
    for term in (term for term in result.before if term != "updates"):
        print(f"{term:<12}{result.before[term]:>10.4f}{result.after[term]:>10.4f}")
    if done.failed:
        return fail(f"Nothing flew better than the input, so the output stays as it was. A copy is in {path}.")
    print(f"Wrote {path}." if result.content else f"Nothing flew better than the input, so {path} is a copy of it.")
    return 0


def window(options: Namespace) -> None:
    """Study how long a window the networks need."""
    from quadmimic.dataset import load_dataset
    from quadmimic.evaluation.report import check_report
    from quadmimic.training.recipe import load_recipe

    check_folder(options.out)
    check_report(options.out, [options.dataset, options.recipe])
    recipe = load_recipe(options.recipe).overridden({"training": {"seed": options.seed}})
    dataset = load_dataset(options.dataset)
    from quadmimic.training.window_study import study_windows

    study = study_windows(dataset, recipe, options.lengths, options.out)
    print(f"{study.table}\n{study.advice}\nWrote {options.out / 'report.html'}.")


def rl_train(options: Namespace) -> None:
    """Train a policy with PPO."""
    from quadmimic.rl.tasks import policy_path, task_named
    from quadmimic.training.recipe import load_recipe

    task, settings = task_named(options.task), load_recipe(options.recipe).rl.overridden({"seed": options.seed})
    path = check_output(policy_path(task, options.out or MODELS), [options.recipe], HDF5)
    from quadmimic.rl.ppo import train

    curve = train(task, settings, path)
    print(f"Wrote {path}. The mean reward a step went from {curve[0]:.3f} to {curve[-1]:.3f}.")


def rl_evaluate(options: Namespace) -> None:
    """Score a policy, and write its report."""
    from quadmimic.rl.scoring import evaluate_policy
    from quadmimic.rl.tasks import task_named

    task = task_named(options.task)
    out = options.out or RESULTS / task.name
    check_folder(out)
    _, summary = evaluate_policy(task, options.model or options.named_model, options.seed, out)
    print(f"{summary}\nWrote {out / 'report.html'} and results.csv.")
