"""Ranking trials, and writing the winners without ever making a folder's models worse."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from quadmimic.architectures.shapes import FAMILIES
from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import set_aside, write_outputs
from quadmimic.control.neural.model import Model, load_model

if TYPE_CHECKING:
    from quadmimic.training.hyperband import Entry

BEST, BOARD = "best.h5", "leaderboard.csv"
DIVERGED = "diverged in training. Lower the learning rate in the recipe."
RANKING = {"finalist": False, "flight_score": True, "loss": True, "trial": True}  # whether each ascends

log = logging.getLogger(__name__)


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
    for family in sorted(tuned.keys() - winners.keys()):
        log.warning("Every %s %s", family, DIVERGED)

    earlier = dict(_earlier_winners([family for family in FAMILIES if family not in tuned], study, out))
    rows = [*(_row(entry, study) for entry in entries), *_earlier_rows(list(earlier), study, out)]
    ranked = pd.DataFrame(rows).sort_values(list(RANKING), ascending=list(RANKING.values()), ignore_index=True)
    board = Leaderboard(ranked)
    board.best = min((winners | earlier).values(), key=_rank)
    models = {out / f"{family}.h5": model for family, model in winners.items()} | {out / BEST: board.best}
    files = {destination(path, model): model.content for path, model in models.items()}
    # An earlier best.h5 that stays keeps its own leaderboard beside it.
    table = set_aside(out / BOARD) if board.best.failed and (out / BEST).exists() else out / BOARD
    write_outputs({**files, table: board.to_csv(index=False, float_format="%.8g")})
    return board


def destination(path: Path, model: Model) -> Path:
    """`path`, or for a model that failed validation its name in `failed/`, with a warning."""
    if not model.failed:
        return path
    is_from_logs = "imported" in model.design.provenance.get("dataset", {})
    remedy = "Logs seldom show enough: `identify` them, and fly `universal`." if is_from_logs else "Train for longer."
    log.warning("%s FAILED validation: it crashed or lost its target in a small step. %s", set_aside(path), remedy)
    return set_aside(path)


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
                log.warning("%s is from other data or another recipe, so it is not ranked.", path)


def _earlier_rows(families: list[str], study: str, out: Path) -> list[dict]:
    try:
        board = pd.read_csv(out / BOARD, dtype={"study": str})
        return board[board["family"].isin(families) & (board["study"] == study)].to_dict("records")
    except OSError, ValueError, KeyError:  # deleted or edited; the models still compete
        return []
