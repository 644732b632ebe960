"""What gym-pybullet-drones' Logger writes: one archive from `save`, or a folder from `save_as_csv`."""

import re
import zipfile
from pathlib import Path

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.tables import MAX_BYTES
from quadmimic.logs.formats.columns import Columns

# In the order of the Logger's `states`. A file's name is one of these and the drone's number.
STATE_FILES = ("x", "y", "z", "vx", "vy", "vz", "r", "p", "ya", "wx", "wy", "wz", "rpm0-", "rpm1-", "rpm2-", "rpm3-")
_FILE_NAME = re.compile(rf"({'|'.join(STATE_FILES)}|rr|pr|yar|pwm\d-)\d+\.csv")


def read_archive(path: Path) -> list[Columns]:
    """One for each drone. An array of `[drones, channels, rows]` gives the columns array_0, array_1 and so on."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES:,} bytes")
        with np.load(path) as stored:
            arrays = {name.lower(): np.asarray(each, float) for name, each in stored.items()}
        drones, rows = arrays["timestamps"].shape
        if not drones or any(
            each.ndim not in (2, 3) or (len(each), each.shape[-1]) != (drones, rows) for each in arrays.values()
        ):
            raise ValueError("its arrays' shapes disagree")
    except Exception as error:  # zipfile, zlib and NumPy each raise several kinds on a damaged file
        raise QuadmimicError(
            f"it is an archive, but not a whole Logger file ({error}). Save a spreadsheet as CSV, and unpack a zip."
        ) from None
    found = [Columns() for _ in range(drones)]
    for name, array in arrays.items():
        for columns, its in zip(found, array, strict=True):
            columns.values |= {name: its} if its.ndim == 1 else {f"{name}_{i}": row for i, row in enumerate(its)}
    return found


def is_in_folder(path: Path) -> bool:
    """Whether this is one of the files of `save_as_csv`."""
    return bool(_FILE_NAME.fullmatch(path.name)) and any(path.parent.glob("rpm0-*.csv"))


def read_folder(folder: Path) -> list[Columns]:
    """One for each drone, named as in an archive. The folder holds no targets."""
    found = []
    for first in sorted(folder.glob("rpm0-*.csv"), key=lambda path: (len(path.name), path.name)):
        columns = Columns()
        for index, stem in enumerate(STATE_FILES):
            path = folder / (stem + first.name.removeprefix("rpm0-"))
            try:
                time, values = np.loadtxt(path, delimiter=",", ndmin=2, encoding="utf-8-sig").T
            except (OSError, ValueError) as error:
                raise QuadmimicError(f"{path.name} is not as Logger.save_as_csv writes it: {error}") from None
            if not np.array_equal(columns.values.setdefault("timestamps", time), time):
                raise QuadmimicError(f"the times of {path.name} differ from those of the drone's other files.")
            columns.values[f"states_{index}"] = values
        found.append(columns)
    return found
