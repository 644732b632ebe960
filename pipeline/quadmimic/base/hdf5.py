"""Our HDF5 files: checksums on every part, a header that says what each is, and errors that name the fault."""

import io
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from quadmimic.base.errors import QuadmimicError

CHUNK_ROWS = 16_384


@contextmanager
def writing_hdf5(
    buffer: io.BytesIO, kind: str, version: int, keras_file: bytes | None = None, **records: Any
) -> Iterator[h5py.File]:
    """A file with Keras's contents, if any, and the `quadmimic` group, whose attributes hold the records as JSON."""
    with h5py.File(buffer, "w", libver="v110") as file:  # this layout has checksums on its own structure
        if keras_file is not None:
            with h5py.File(io.BytesIO(keras_file), "r") as source:
                _copy(source, file)
        texts = {name: json.dumps(record) for name, record in records.items()}
        _annotate(file.create_group("quadmimic"), {"kind": kind, "format_version": version, **texts})
        yield file


def write_array(group: h5py.Group, name: str, values: np.ndarray, **attributes: Any) -> None:
    chunks = (min(len(values), CHUNK_ROWS), *values.shape[1:])
    _annotate(group.create_dataset(name, data=values, chunks=chunks, fletcher32=True), attributes)


def _copy(source: h5py.Group, group: h5py.Group) -> None:
    _annotate(group, source.attrs)
    for name, member in source.items():
        if isinstance(member, h5py.Group):
            _copy(member, group.create_group(name))
        else:
            write_array(group, name, member[()])


def _annotate(member: h5py.HLObject, attributes: Mapping[str, Any]) -> None:
    """Text gets a fixed length. Any other goes in a heap with no checksum, where damage can hang the reader."""
    for name, value in attributes.items():
        is_text = np.asarray(value).dtype.kind in "OU"
        member.attrs[name] = np.char.encode(np.asarray(value, str)) if is_text else value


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
            return str(np.asarray(file["quadmimic"].attrs["kind"], str))
    except OSError, LookupError, TypeError, RuntimeError:
        return None


def read_header(file: h5py.File) -> dict[str, Any]:
    attributes = dict(file["quadmimic"].attrs)
    kind, version = str(np.asarray(attributes.pop("kind"), str)), int(attributes.pop("format_version"))
    return {"kind": kind, "format_version": version, **{name: json.loads(text) for name, text in attributes.items()}}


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
