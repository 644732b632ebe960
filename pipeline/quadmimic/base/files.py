"""The rule for every file that we write, and writes that a kill or a full disk cannot leave half done.

An output that is also an input, or that another run is making, is refused before the work. Any other file that is
replaced is kept in `previous/`. Only a report of ours, unchanged since, is simply written again.
"""

import hashlib
import json
import logging
import os
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from quadmimic.base.errors import QuadmimicError

HDF5, TOML, CSV = (".h5", ".hdf5"), (".toml",), (".csv", ".txt")
PREVIOUS_FOLDER, FAILED_FOLDER = "previous", "failed"
REPORT_INDEX = ".report.json"  # the hash of each file of the folder's report, as we wrote it

type Content = bytes | str | Path  # a Path stands for that file's bytes, so that large ones need not all be in memory

log = logging.getLogger(__name__)
_locks: ContextVar[tuple[ExitStack, set[Path]] | None] = ContextVar("locks", default=None)


@contextmanager
def locking_outputs() -> Iterator[None]:
    """Mark one run, as a block or a decorator. Each output that it checks stays locked against others until it ends."""
    with ExitStack() as stack, _locks.set(_locks.get() or (stack, set())):
        yield


def check_output(path: str | Path, inputs: Iterable[object] = (), suffixes: Collection[str] = ()) -> Path:
    """Refuse an output file that cannot or must not be written.

    Those of the `inputs` that name no file, such as None, "cf2x" or an object, are passed over.
    `suffixes` are those that suit the content. A name may also have none.
    """
    path = _checked(path, inputs, suffixes)
    if run := _locks.get():
        stack, locked = run
        if (real := _followed(path)) not in locked:
            stack.enter_context(_lock(path))
            locked.add(real)
    return path


def check_outputs(paths: Iterable[str | Path], inputs: Iterable[object] = ()) -> None:
    """`check_output` for each of a command's files, no two of which may be one."""
    inputs, seen = list(inputs), set()
    for path in paths:
        if (real := _followed(check_output(path, inputs))) in seen:
            raise QuadmimicError(f"{path} is named for two outputs. Give each its own name.")
        seen.add(real)


def write_output(path: str | Path, content: Content) -> Path:
    """Write a user's file. A different one that was there is kept."""
    write_outputs({path: content})
    return Path(path)


def write_outputs(files: Mapping[Any, Content], outdated: Iterable[Path] = (), ours: Collection[Path] = ()) -> None:
    """Write files that belong together, by path, and remove the `outdated` ones: all of this, or none of it.

    Whatever is replaced or removed is kept in `previous/`, except for the paths that are `ours`.
    """
    files = {_checked(path): content for path, content in files.items()}
    outdated = [path for path in outdated if path.is_file()]
    replaced = [path for path in files if path.exists() and _hash_of(path) != _hash_of(files[path])]
    kept = {path: _previous(path) for path in (*replaced, *outdated) if path not in ours}
    _replace_together({copy: path for path, copy in kept.items()} | dict(files), outdated)
    for path, copy in kept.items():
        log.warning("Kept the earlier %s as %s.", path, copy)


def write_report_files(folder: str | Path, files: Mapping[str, Content]) -> None:
    """Replace our earlier report in `folder`, all of it. A file that we did not write, or that was edited, is kept."""
    ours, index = _unchanged_report_files(Path(folder)), Path(folder, REPORT_INDEX)
    hashes = json.dumps({name: _hash_of(content) for name, content in files.items()})
    new = {Path(folder, name): content for name, content in files.items()} | {index: hashes}
    write_outputs(new, outdated=ours - new.keys(), ours={*ours, index})


def write_atomically(path: str | Path, content: Content) -> Path:
    """Replace a working file of our own in one step."""
    _replace_together({Path(path): content})
    return Path(path)


def set_aside(path: Path) -> Path:
    """Where a result that failed goes instead of `path`, so that nothing takes it for a success."""
    return path.parent / FAILED_FOLDER / path.name


def digest(*parts: Any) -> str:
    """A hash of bytes, arrays and anything that JSON can hold."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(np.ascontiguousarray(part).data)
        else:
            total.update(part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode())
    return total.hexdigest()[:16]


def _followed(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _bytes_of(content: Content) -> bytes:
    if isinstance(content, Path):
        return content.read_bytes()
    return content.encode(errors="replace") if isinstance(content, str) else content


def _hash_of(content: Content) -> str:
    return digest(_bytes_of(content))


def _checked(path: str | Path, inputs: Iterable[object] = (), suffixes: Collection[str] = ()) -> Path:
    given, path, real = os.fspath(path), Path(path), _followed(path)
    if given.endswith(("/", "/.", os.sep)) or real.is_dir():
        raise QuadmimicError(f"{given} is a folder. Give the name of a file to write.")
    if real.is_symlink() or (path.exists() and not path.is_file()):
        raise QuadmimicError(f"{path} is not an ordinary file. Give the name of a file to write.")
    for source in inputs:
        if real.exists() and isinstance(source, str | os.PathLike) and Path(source).is_file() and real.samefile(source):
            alias = "" if Path(source) == path else f", as {source}"
            raise QuadmimicError(f"{path} is also an input{alias}. Give the output another name.")
    if suffixes and path.suffix and path.suffix.lower() not in suffixes:
        raise QuadmimicError(f"{path} would not hold what its name says. End it in {' or '.join(suffixes)}.")
    _check_folder(path, real.parent)
    if real.exists():
        if not os.access(real, os.R_OK | os.W_OK):
            raise QuadmimicError(f"{path} is write-protected. Give the output another name.")
        _check_folder(path, real.parent / PREVIOUS_FOLDER)
    return path


def _check_folder(path: Path, folder: Path) -> None:
    folder = next(each for each in (folder, *folder.parents) if each.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK) or shutil.disk_usage(folder).free == 0:
        raise QuadmimicError(f"Cannot write {path}: {folder} is not a writable folder with free space.")


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    """Hold a lock file beside `path`, and leave nothing behind. The system frees the lock of a run that is killed."""
    import filelock  # the light install has none

    real = _followed(path)
    new_folders = [folder for folder in real.parents if not folder.exists()]
    lock_file = real.with_name(f".{digest(real.name)}.lock")
    try:
        lock = filelock.FileLock(lock_file).acquire(timeout=0)
    except filelock.Timeout:
        raise QuadmimicError(f"Another run is making {path}. Wait for it, or give the output another name.") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # raised by the first folder that is not empty
                lock_file.unlink()
                for folder in new_folders:
                    folder.rmdir()


def _replace_together(files: Mapping[Path, Content], outdated: Iterable[Path] = ()) -> None:
    """Every file is whole on the disk before the first is renamed. A link stays, and what it points to is written."""
    with ExitStack() as cleanup:
        partials = {}
        for path, content in files.items():
            real = _followed(path)
            real.parent.mkdir(parents=True, exist_ok=True)
            partial = partials[real] = real.with_name(f".{uuid.uuid4().hex}.partial")
            cleanup.callback(partial.unlink, missing_ok=True)
            with partial.open("wb") as file:
                file.write(_bytes_of(content))
                file.flush()
                os.fsync(file.fileno())
            if real.exists():
                shutil.copymode(real, partial)
            elif isinstance(content, Path):
                shutil.copystat(content, partial)
        with ExitStack() as renames:  # a stack runs all its callbacks, even if Ctrl-C interrupts one
            for path in outdated:
                renames.callback(path.unlink)
            for real, partial in reversed(partials.items()):
                renames.callback(partial.replace, real)


def _previous(path: Path) -> Path:
    home = _followed(path).parent if path.is_symlink() else path.parent
    return home / PREVIOUS_FOLDER / f"{path.stem}-{_hash_of(path)[:8]}{path.suffix}"


def _unchanged_report_files(folder: Path) -> set[Path]:
    try:
        index = dict(json.loads((folder / REPORT_INDEX).read_bytes()))
    except OSError, ValueError, TypeError:
        return set()
    inside = {
        folder / name: its for name, its in index.items() if _followed(folder) in _followed(folder / name).parents
    }
    return {path for path, its in inside.items() if path.is_file() and _hash_of(path) == its}
