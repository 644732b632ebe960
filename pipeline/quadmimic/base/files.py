"""Writes that a kill or a full disk cannot leave half done."""

import filecmp
import hashlib
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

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
