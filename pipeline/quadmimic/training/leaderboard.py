"""Ranking trials, and writing the winners without ever making a folder's models worse."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from quadmimic.architectures.shapes import FAMILIES
from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import write_output
from quadmimic.control.neural.model import Model, load_model

if TYPE_CHECKING:
    from quadmimic.training.hyperband import Entry

BEST, BOARD, FAILED_FOLDER = "best.h5", "leaderboard.csv", "failed"
DIVERGED = "diverged in training. Lower the learning rate in the recipe."
RANKING = {"finalist": False, "flight_score": True, "loss": True, "trial": True}  # whether each ascends


class Leaderboard(pd.DataFrame):
    """A row for each trial, the best first, and the winning model as `best`."""

    _metadata: ClassVar = ["best"]
    best: Model


def outputs_of(families: Iterable[str], out: Path) -> list[Path]:
    return [out / BEST, out / BOARD, *(out / f"{family}.h5" for family in families)]


def publish(entries: list[Entry], study: str, out: Path) -> Leaderboard:
    """Write each family's winner. The board and the best also cover the families that `out` has from this study."""
    finals = [load_model(entry.result.content) for entry in entries if entry.job.final and entry.result.arrays]
    if not finals:
        raise QuadmimicError(f"Every network {DIVERGED}")
    winners: dict[str, Model] = {}
    for model in sorted(finals, key=_rank):
        winners.setdefault(model.design.family, model)
    tuned = dict.fromkeys(entry.job.network.family for entry in entries)
    for family in tuned:
        if family in winners:
            write_model(out / f"{family}.h5", winners[family])
        else:
            print(f"Every {family} {DIVERGED}")

    earlier = dict(_earlier_winners([family for family in FAMILIES if family not in tuned], study, out))
    rows = [*(_row(entry, study) for entry in entries), *_earlier_rows(list(earlier), study, out)]
    ranked = pd.DataFrame(rows).sort_values(list(RANKING), ascending=list(RANKING.values()), ignore_index=True)
    board = Leaderboard(ranked)
    board.best = min((winners | earlier).values(), key=_rank)
    write_model(out / BEST, board.best)
    write_output(out / BOARD, board.to_csv(index=False, float_format="%.8g"))
    return board


def write_model(path: Path | None, model: Model) -> None:
    """Write a model, but say so if it does not fly, and then set it aside rather than replace one that does."""
    if not flies(model):
        if path is not None and (present := _model_at(path)) and flies(present):
            print(f"{path} flies and its new model does not, so it stays as it was.")
            path = path.parent / FAILED_FOLDER / path.name
        is_from_logs = "imported" in model.design.provenance.get("dataset", {})
        remedy = "Logs seldom show enough: `identify` them, and fly `universal`." if is_from_logs else "Train longer."
        print(f"{path or 'The model'} FAILED validation: it crashed or lost its target in a small step. {remedy}")
    if path is not None:
        write_output(path, model.content)


def flies(model: Model) -> bool:
    """Whether it finished every validation step, as one that was never tried is taken to."""
    return math.isfinite(model.design.provenance.get("validation", {}).get("flight_score", 0.0))


def _rank(model: Model) -> tuple[float, float]:
    scores = model.design.provenance["validation"]
    return scores["flight_score"], scores["loss"]


def _row(entry: Entry, study: str) -> dict[str, Any]:
    job = entry.job
    return {
        "family": job.network.family,
        "trial": job.name,
        "finalist": job.final,
        "layers": job.network.summary(job.training.window),
        "learning_rate": job.network.learning_rate,
        "multiply_adds": job.network.multiply_adds(len(job.data.design.features.names), job.training.window),
        "epochs": entry.epochs,
        **entry.result.scores,
        "study": study,
    }


def _model_at(path: Path) -> Model | None:
    with suppress(QuadmimicError):
        return load_model(path)
    return None


def _earlier_winners(families: list[str], study: str, out: Path) -> Iterator[tuple[str, Model]]:
    for family in families:
        if model := _model_at(path := out / f"{family}.h5"):
            made = model.design.provenance
            if made.get("study") == study and "finetuning" not in made:
                yield family, model
            else:
                print(f"{path} is from other data or another recipe, so it is not ranked.")


def _earlier_rows(families: list[str], study: str, out: Path) -> list[dict]:
    try:
        board = pd.read_csv(out / BOARD, dtype={"study": str})
        return board[board["family"].isin(families) & (board["study"] == study)].to_dict("records")
    except OSError, ValueError, KeyError:  # deleted or edited; the models still compete
        return []
