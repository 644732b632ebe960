"""How far a long command has come: a bar on a terminal, and a plain line now and then in a log."""

import sys
from collections.abc import Iterable

from tqdm import tqdm

LINE_PERIOD = 15.0  # s; quicker work prints nothing
LINE = "{n_fmt} of {total_fmt} {unit}s ({percentage:.0f}%) in {elapsed}, about {remaining} to go"


class _Lines(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:  # anything else rubs out a bar
            print(self, file=self.fp, flush=True)


def progress(items: Iterable | None = None, *, unit: str, total: float | None = None, initial: int = 0) -> tqdm:
    """A `tqdm` on standard error: loop over it, or enter it and call `update(count)`."""
    if sys.stderr.isatty():
        return tqdm(items, total=total, unit=unit, initial=initial)
    return _Lines(
        items, total=total, unit=unit, initial=initial, bar_format=LINE, leave=False,
        delay=LINE_PERIOD, mininterval=LINE_PERIOD, miniters=1, smoothing=0,
    )  # fmt: skip
