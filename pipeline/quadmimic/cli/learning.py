"""Commands that train: tune, train, finetune, window and rl."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from quadmimic.cli.options import DATASET, MODELS, RESULTS, add_drone, add_out, add_recipe, command, recipe_from

FAMILIES = "ann, ann_feedback, lstm, lstmcnn or clstm"
TASKS = "rate, takeoff or motor-failure"


def add_commands(commands: Any) -> None:
    parsers = {run: command(commands, run.__name__, run) for run in (tune, train, finetune, window)}
    for run, parser in parsers.items():
        add_recipe(parser)
        if run is not finetune:
            parser.add_argument("--dataset", type=Path, default=DATASET, help=f"(default: {DATASET})")

    add_out(parsers[tune], MODELS, "the folder for the models")
    parsers[tune].add_argument("--family", nargs="+", action="extend", help=FAMILIES)
    parsers[tune].add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")
    parsers[tune].add_argument("--workers", type=int, help="local processes")

    add_out(parsers[train], MODELS / "trained.h5", "the model to write")
    parsers[train].add_argument("--family", help=FAMILIES)

    parsers[finetune].add_argument("model", help="a model, or dslpid or a gains file to tune the PID")
    add_out(parsers[finetune], None, f"the file to write (default: {MODELS}/finetuned.h5 or .toml)")
    add_drone(parsers[finetune])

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
    parser.add_argument("--model", dest="named_model", help="the same, by name")
    parser.add_argument("--seed", type=int, default=0, help="of the episodes, which training never draws")
    add_out(parser, None, f"the folder for the report (default: {RESULTS}/TASK)")


def tune(options: Namespace) -> None:
    """Search each family with Hyperband, and keep the best fliers."""
    from quadmimic.dataset import load_dataset

    search = {"families": options.family, "workers": options.workers}
    recipe, dataset = (
        recipe_from(options, training={"seed": options.seed}, search=search),
        load_dataset(options.dataset),
    )
    from quadmimic.training.tune import tune

    board = tune(dataset, recipe, options.out, options.scheduler)
    shown = ["family", "layers", "multiply_adds", "rpm_error", "F1_strict", "Q", "flight_score"]
    print(f"The finalists of {(~board.finalist).sum()} trials, flown in the twin:")
    print(board[board.finalist].reindex(columns=shown).to_string(index=False, float_format="{:.3f}".format))
    print(f"Wrote {options.out / 'best.h5'} ({board.family[0]}), a model for each family, and leaderboard.csv.")


def train(options: Namespace) -> None:
    """Train the one network that the recipe's [network] describes."""
    from quadmimic.dataset import load_dataset

    recipe = recipe_from(options, training={"seed": options.seed}, network={"family": options.family})
    dataset = load_dataset(options.dataset)
    from quadmimic.training.tune import train

    scores = train(dataset, recipe, options.out).design.provenance["validation"]
    print(f"Wrote {options.out}. In validation: " + ", ".join(f"{name} {value:.3g}" for name, value in scores.items()))


def finetune(options: Namespace) -> None:
    """Improve a model, or DSLPID's gains, by gradients through the twin."""
    from quadmimic.training.finetuning import finetune

    recipe = recipe_from(options, finetune={"seed": options.seed})
    path, result = finetune(options.model, recipe.finetune, options.out, options.airframe, options.rate, MODELS)
    print(f"{'validation':<12}{'before':>10}{'after':>10}")
    for term in (term for term in result.before if term != "updates"):
        print(f"{term:<12}{result.before[term]:>10.4f}{result.after[term]:>10.4f}")
    print(f"Wrote {path}." if result.content else f"Nothing flew better than the input, so {path} is a copy of it.")


def window(options: Namespace) -> None:
    """Study how long a window the networks need."""
    from quadmimic.dataset import load_dataset

    recipe, dataset = recipe_from(options, training={"seed": options.seed}), load_dataset(options.dataset)
    from quadmimic.training.window_study import study_windows

    study = study_windows(dataset, recipe, options.lengths, options.out)
    print(f"{study.table}\n{study.advice}\nWrote {options.out / 'report.html'}.")


def rl_train(options: Namespace) -> None:
    """Train a policy with PPO."""
    from quadmimic.rl.tasks import policy_path, task_named

    task, settings = task_named(options.task), recipe_from(options, rl={"seed": options.seed}).rl
    from quadmimic.rl.ppo import train

    path = policy_path(task, options.out or MODELS)
    curve = train(task, settings, path)
    print(f"Wrote {path}. The mean reward a step went from {curve[0]:.3f} to {curve[-1]:.3f}.")


def rl_evaluate(options: Namespace) -> None:
    """Score a policy, and write its report."""
    from quadmimic.rl.scoring import evaluate_policy
    from quadmimic.rl.tasks import task_named

    task = task_named(options.task)
    out = options.out or RESULTS / task.name
    _, summary = evaluate_policy(task, options.model or options.named_model, options.seed, out)
    print(f"{summary}\nWrote {out / 'report.html'} and results.csv.")
