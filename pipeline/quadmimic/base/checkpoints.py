"""Saved progress, filed under a hash of everything that it depends on, so that changed work starts afresh."""

import io
import json
import shutil
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from quadmimic.base.files import digest, write_atomically

PROGRESS_FOLDER = ".progress"
PACKAGE = Path(__file__).parents[1]


def code_digest(libraries: Sequence[str], leave_out: Collection[str]) -> str:
    """A hash of the libraries' versions and of our code and settings, but for the packages to `leave_out`."""
    files = sorted(path.relative_to(PACKAGE) for suffix in ("py", "toml") for path in PACKAGE.rglob(f"*.{suffix}"))
    sources = [(PACKAGE / path).read_bytes() for path in files if path.parts[0] not in leave_out]
    return digest(*sources, [metadata.version(library) for library in libraries])


class Checkpoints:
    """Named records, each a JSON value with a list of arrays. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder

    def save(self, name: str, record: Any, arrays: Sequence[Any] = ()) -> None:
        if self.folder is not None:
            buffer = io.BytesIO()
            np.savez(buffer, json.dumps(record), *map(np.asarray, arrays))
            write_atomically(self.folder / f"{name}.npz", buffer.getvalue())

    def load(self, name: str) -> tuple[Any, list[np.ndarray]] | None:
        """None for a record that is absent or damaged, whose work is then done again."""
        if self.folder is None:
            return None
        try:
            with np.load(self.folder / f"{name}.npz") as stored:
                record, *arrays = stored.values()
            return json.loads(str(record)), arrays
        except OSError, ValueError, EOFError, zipfile.BadZipFile:
            return None


@contextmanager
def checkpoints_for(output: Path | None, fingerprint: str, keep: bool = False) -> Iterator[Checkpoints]:
    """The progress towards `output`, which the caller has locked. Success clears it unless `keep` is set."""
    if output is None:
        yield Checkpoints()
        return
    folder = output.parent / PROGRESS_FOLDER / f"{output.name}-{fingerprint}"
    yield Checkpoints(folder)
    if not keep:
        shutil.rmtree(folder, ignore_errors=True)
