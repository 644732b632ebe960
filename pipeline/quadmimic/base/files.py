"""The rule for every file that we write, and writes that a kill or a full disk cannot leave half done.

An output that is also an input is refused, before the work. Anything else that is replaced is kept in
`previous/`, with a line that says where. Only a report of ours, unchanged since, is simply written again.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from quadmimic.base.errors import QuadmimicError

HDF5, TOML, CSV = (".h5", ".hdf5"), (".toml",), (".csv", ".txt")
PREVIOUS_FOLDER = "previous"
REPORT_INDEX = ".report.json"  # the hash of each file of the folder's report, as we wrote it


def check_output(path: str | Path, inputs: Iterable[object] = (), suffixes: Collection[str] = ()) -> Path:
    """Refuse an output file that cannot or must not be written.

    Those of the `inputs` that name no file, such as None, "cf2x" or an object, are passed over.
    `suffixes` are those that suit the content. A name may also have none.
    """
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


def check_outputs(paths: Iterable[str | Path], inputs: Iterable[object] = ()) -> None:
    """`check_output` for each of a command's files, no two of which may be one."""
    inputs, seen = list(inputs), set()
    for path in paths:
        if (real := _followed(check_output(path, inputs))) in seen:
            raise QuadmimicError(f"{path} is named for two outputs. Give each its own name.")
        seen.add(real)


def write_output(path: str | Path, content: bytes | str) -> Path:
    """Write a user's file. A different one that was there is kept."""
    path, content = check_output(path), _encoded(content)
    if path.exists() and _hash_of(path) != digest(content):
        _keep(path)
    return write_atomically(path, content)


def retire(path: str | Path) -> None:
    """Move a file that the new outputs outdate to `previous/`, if it is there."""
    if (path := Path(path)).is_file():
        _keep(path)
        path.unlink()


def write_report_files(folder: str | Path, files: Mapping[str, bytes | str | Path]) -> None:
    """Replace our earlier report in `folder`, all of it. A file that we did not write, or that was edited, is kept.

    A Path stands for the content of that file, so that large ones need not all be in memory.
    """
    folder, index = Path(folder), {}
    ours = _unchanged_report_files(folder)
    for name, given in files.items():
        content = given.read_bytes() if isinstance(given, Path) else _encoded(given)
        (write_atomically if folder / name in ours else write_output)(folder / name, content)
        index[name] = digest(content)
    for path in ours - {folder / name for name in files}:
        path.unlink()
    write_atomically(folder / REPORT_INDEX, json.dumps(index))


def write_atomically(path: str | Path, content: bytes | str) -> Path:
    """Replace a working file of our own in one step. A link stays, and what it points to is written."""
    real = _followed(path)
    real.parent.mkdir(parents=True, exist_ok=True)
    partial = real.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(_encoded(content))
            file.flush()
            os.fsync(file.fileno())
        if real.exists():
            shutil.copymode(real, partial)
        partial.replace(real)
    finally:
        partial.unlink(missing_ok=True)
    return Path(path)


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


def _encoded(content: bytes | str) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _check_folder(path: Path, folder: Path) -> None:
    folder = next(each for each in (folder, *folder.parents) if each.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK) or shutil.disk_usage(folder).free == 0:
        raise QuadmimicError(f"Cannot write {path}: {folder} is not a writable folder with free space.")


def _keep(path: Path) -> None:
    home = _followed(path).parent if path.is_symlink() else path.parent
    kept = home / PREVIOUS_FOLDER / f"{path.stem}-{_hash_of(path)[:8]}{path.suffix}"
    write_atomically(kept, path.read_bytes())
    shutil.copystat(path, kept)
    print(f"Kept the earlier {path} as {kept}.")


def _unchanged_report_files(folder: Path) -> set[Path]:
    try:
        index = dict(json.loads((folder / REPORT_INDEX).read_bytes()))
    except OSError, ValueError, TypeError:
        return set()
    inside = {
        folder / name: its for name, its in index.items() if _followed(folder) in _followed(folder / name).parents
    }
    return {path for path, its in inside.items() if path.is_file() and _hash_of(path) == its}
