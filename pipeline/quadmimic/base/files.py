"""Writes that a kill or a full disk cannot leave half done, and reads that name what is wrong."""

import filecmp
import hashlib
import io
import json
import math
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from quadmimic.base.errors import QuadmimicError


def write_atomically(path: str | Path, content: bytes | str, keep_previous: bool = False) -> Path:
    """Replace `path` in one step. With `keep_previous`, a different old file stays in `previous/`."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if keep_previous and path.exists() and not filecmp.cmp(path, partial, shallow=False):
            old = path.read_bytes()
            write_atomically(path.parent / "previous" / f"{path.stem}-{digest(old)[:8]}{path.suffix}", old)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return path


def check_writable(path: str | Path) -> None:
    """Refuse an output file that cannot be written, before the work and not after it."""
    path = Path(path)
    if path.is_dir():
        raise QuadmimicError(f"{path} is a folder. Give the name of a file to write.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK) or shutil.disk_usage(folder).free == 0:
        raise QuadmimicError(f"Cannot write {path}: {folder} is not a writable folder with free space.")


def digest(*parts: Any) -> str:
    """A hash of bytes, arrays and anything that JSON can hold."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(np.ascontiguousarray(part).data)
        else:
            total.update(part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode())
    return total.hexdigest()[:16]


@contextmanager
def reading_hdf5(source: Path | bytes, kind: str, version: int) -> Iterator[h5py.File]:
    """Open one of our files. Whatever is wrong with it, here or in the block, becomes one clear error."""
    name = source if isinstance(source, Path) else f"The {kind}"
    if isinstance(source, Path):
        if not source.is_file():
            raise QuadmimicError(f"The {kind} {name} does not exist.")
        if not h5py.is_hdf5(source):
            raise QuadmimicError(f"{name} is not a quadmimic {kind}: it is empty or not an HDF5 file.")
    try:
        with h5py.File(source if isinstance(source, Path) else io.BytesIO(source), "r") as file:
            if "quadmimic" not in file:
                raise QuadmimicError(
                    f"it is not a quadmimic {kind}: it has no 'quadmimic' group. "
                    "Another program wrote it, or Keras saved it again, which drops the group."
                )
            header = read_header(file)
            if header["kind"] != kind:
                raise QuadmimicError(f"it is a {header['kind']}, not a {kind}.")
            if header["format_version"] > version:
                raise QuadmimicError(
                    f"it has the newer format version {header['format_version']}, "
                    f"and this release reads up to {version}. Upgrade quadmimic."
                )
            yield file
    except QuadmimicError as error:
        raise QuadmimicError(f"{name}: {error}") from None
    except (OSError, LookupError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise QuadmimicError(f"{name} is truncated or damaged ({error}). Copy or make it again.") from None


def kind_of(path: Path) -> str | None:
    """What a file of ours says that it is; None for any other, whose reader will say what is wrong."""
    try:
        with h5py.File(path, "r") as file:
            return str(file["quadmimic"].attrs["kind"])
    except (OSError, LookupError, TypeError, RuntimeError):
        return None


def write_header(file: h5py.File, kind: str, version: int, **records: Any) -> h5py.Group:
    """Add the `quadmimic` group: plain attributes say what the file is, and JSON ones hold the records."""
    group = file.create_group("quadmimic")
    group.attrs.update(kind=kind, format_version=version)
    group.attrs.update({name: json.dumps(record) for name, record in records.items()})
    return group


def read_header(file: h5py.File) -> dict[str, Any]:
    attributes = dict(file["quadmimic"].attrs)
    plain = {"kind": str(attributes.pop("kind")), "format_version": int(attributes.pop("format_version"))}
    return {**plain, **{name: json.loads(text) for name, text in attributes.items()}}


def read_array(group: h5py.Group, name: str, max_values: int) -> np.ndarray:
    """Read an array of finite numbers, looking at its declared size before allocating it."""
    stored = group[name]
    if math.prod(stored.shape) > max_values:
        raise QuadmimicError(f"{name} declares {math.prod(stored.shape):,} values; the limit is {max_values:,}.")
    if stored.dtype.kind not in "fiu" or stored.external or stored.is_virtual:
        raise QuadmimicError(f"{name} is not a plain array of numbers, so the file is damaged.")
    values = stored[()]
    if not np.isfinite(values).all():
        raise QuadmimicError(f"{name} holds NaN or infinity, so the file is damaged.")
    return values
