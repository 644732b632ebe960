"""From the files and folders that a user names to recordings. A file's content, not its name, tells its format."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.tables import MAX_BYTES, read_table
from quadmimic.logs.column_map import ColumnMap, load_maps
from quadmimic.logs.formats import ardupilot, aviary, crazyflie, dataflash, px4
from quadmimic.logs.formats.columns import Columns, mapped
from quadmimic.logs.records import Recording, Say

SUFFIXES = ("", ".csv", ".tsv", ".txt", ".ulg", ".bin", ".npy", ".npz")  # of the files that are tried in a folder
KNOWN = "CSV, PX4's .ulg, ArduPilot's .bin, the Crazyflie's micro-SD logs and gym-pybullet-drones' Logger files"
ZIP_MAGIC, UTF16_MARKS = b"PK\x03\x04", (b"\xff\xfe", b"\xfe\xff")
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x19]")
Refuse = Callable[[str, QuadmimicError], object]  # is told a log's name, and why it cannot be used


def files_in(paths: Sequence[str | Path]) -> list[Path]:
    """The files that are named, and the likely logs in the folders that are."""
    files = []
    for path in map(Path, paths):
        if not path.exists():
            raise QuadmimicError(f"{path} does not exist.")
        inside = (each for each in sorted(path.rglob("[!.]*")) if each.suffix.lower() in SUFFIXES)
        found = list(filter(Path.is_file, inside if path.is_dir() else [path]))
        if not found:
            raise QuadmimicError(f"{path} holds no log. We read {KNOWN}.")
        files += found
    return files


def read_recordings(
    paths: Sequence[str | Path], map_source: str | Path | None, say: Say, refuse: Refuse
) -> Iterator[Recording]:
    """One at a time, as each may be large."""
    files = files_in(paths)
    sources = list(dict.fromkeys(file.parent if aviary.is_in_folder(file) else file for file in files))
    reader = _Reader(load_maps(map_source), say)
    names = _short_names(sources)
    for source in sources:
        try:
            yield from reader.read(source, names[source])
        except (QuadmimicError, OSError) as error:
            refuse(names[source], QuadmimicError(str(error)))
    for blocks in crazyflie.connections(reader.blocks):
        name = names[blocks[0].path] + (f" and {len(blocks) - 1} more" if len(blocks) > 1 else "")
        try:
            yield reader.mapped(name, crazyflie.joined(blocks))
        except QuadmimicError as error:
            refuse(name, error)


def _short_names(sources: Sequence[Path]) -> dict[Path, str]:
    """Each one's own name, or its path where two share a name."""
    counts = Counter(source.name for source in sources)
    return {source: source.name if counts[source.name] == 1 and source.name else str(source) for source in sources}


class _Reader:
    def __init__(self, maps: dict[str, ColumnMap], say: Say) -> None:
        self._maps, self._say = maps, say
        self._wanted = {name.lower() for each in maps.values() for name in each.columns()} | crazyflie.OTHER_COLUMNS
        self.blocks: list[crazyflie.Block] = []  # cfclient's files, which make a recording only together

    def mapped(self, name: str, columns: Columns) -> Recording:
        return mapped(name, crazyflie.with_usual_names(columns), self._maps, self._say)

    def read(self, source: Path, name: str) -> list[Recording]:
        if source.is_dir():
            return self._drones(name, aviary.read_folder(source))
        if source.stat().st_size > MAX_BYTES:
            raise QuadmimicError(f"it is over the limit of {MAX_BYTES:,} bytes. Split it.")
        with source.open("rb") as file:
            start = file.read(512)
        if start.startswith(px4.MAGIC):
            return [px4.read_ulog(source, name, self._say)]
        if start.startswith(dataflash.MAGIC):
            return [ardupilot.read_dataflash(source, name, self._say)]
        if start.startswith(crazyflie.USD_MAGIC):
            return [self.mapped(name, crazyflie.read_usd(source, name, self._wanted, self._say))]
        if start.startswith(ZIP_MAGIC):
            return self._drones(name, aviary.read_archive(source))
        if start.startswith(b"FMT,"):
            raise QuadmimicError("it is an ArduPilot log that was turned into text. Give the .bin that it came from.")
        if _NOT_TEXT.search(start) and not start.startswith(UTF16_MARKS):
            raise QuadmimicError(f"it is a binary file of no format that we know. We read {KNOWN}.")
        return self._read_csv(source, name)

    def _read_csv(self, path: Path, name: str) -> list[Recording]:
        table = read_table(path, self._wanted)
        firmware_clock = any((each.time.lower(), each.time_unit) == ("timestamp", "ms") for each in self._maps.values())
        if firmware_clock and crazyflie.is_block(table):
            self.blocks.append(crazyflie.Block.of(path, table, self._wanted))
            return []
        return [self.mapped(name, Columns(table=table))]

    def _drones(self, name: str, drones: list[Columns]) -> list[Recording]:
        names = [f"{name}, drone {number}" for number in range(len(drones))] if len(drones) > 1 else [name]
        return list(map(self.mapped, names, drones, strict=True))
