"""The records of ArduPilot's DataFlash file, a message at a time.

pymavlink gives each message's fields and scales. The records are found here, because its reader stops without a word
at the first damaged type byte.
"""

import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pymavlink.DFReader import FORMAT_TO_STRUCT, DFFormat

from quadmimic.logs.records import MIN_ROWS

HEAD, FORMAT_TYPE = b"\xa3\x95", 128  # a record is the head, a type and a body
MAGIC = HEAD + bytes([FORMAT_TYPE])
FORMAT_BODY = struct.Struct("<BB4s16s64s")  # type, length, name, the fields' codes and their names
PADDING = 528  # bytes that may follow the last record
CHUNK = 1 << 24  # bytes searched at a time


class DataFlash:
    def __init__(self, path: Path) -> None:
        self._data = data = np.fromfile(path, np.uint8)
        chunks = ((start, data[start : start + CHUNK + 2]) for start in range(0, len(data), CHUNK))
        heads = np.concatenate([
            (start + np.flatnonzero((part[:-2] == HEAD[0]) & (part[1:-1] == HEAD[1]))).astype(np.int32)
            for start, part in chunks
        ] or [np.empty(0, np.int32)])  # fmt: skip
        types, lengths = data[heads + 2], np.zeros(256, np.int32)
        self._formats = {}
        for place in heads[types == FORMAT_TYPE].tolist():
            with suppress(struct.error, UnicodeDecodeError):  # a damaged format is left out
                kind, length, *texts = FORMAT_BODY.unpack_from(data.data, place + 3)
                name, codes, columns = (text.split(b"\0")[0].decode("ascii") for text in texts)
                if FORMAT_TO_STRUCT.keys() >= set(codes) and len(set(columns.split(","))) == len(codes):
                    message = DFFormat(kind, name, length, codes, columns)
                    if struct.calcsize(message.msg_struct) + 3 == length and not lengths[kind]:
                        self._formats[name], lengths[kind] = message, length
        lengths[FORMAT_TYPE] = FORMAT_BODY.size + 3

        # A record counts if another follows it, which rules out a head among a record's values.
        ends = heads + lengths[types]
        followed = (data.take(ends, mode="clip") == HEAD[0]) & (data.take(ends + 1, mode="clip") == HEAD[1])
        whole = (ends > heads) & (ends <= len(data)) & (followed | (heads == heads.max(initial=0)))
        self._heads, self._types = heads[whole], types[whole]
        unread = len(data) - int(lengths[self._types].sum(dtype=np.int64))
        self.damaged_bytes = unread if unread > PADDING else 0

    def fields(self, name: str, wanted: list[str], least: int = MIN_ROWS) -> dict[str, np.ndarray]:
        """Those of the `wanted` fields that the message has, scaled; none if it has under `least` records."""
        if name not in self._formats:
            return {}
        message = self._formats[name]
        places = self._heads[self._types == message.type]
        found = {}
        for field in filter(message.colhash.__contains__, wanted if len(places) >= least else ()):
            index = message.colhash[field]
            before, kind = (_struct_of(codes) for codes in (message.format[:index], message.format[index]))
            dtype = np.dtype(f"S{struct.calcsize(kind)}" if kind.endswith("s") else kind)
            windows = sliding_window_view(self._data, dtype.itemsize)
            values = windows[places + 3 + struct.calcsize(before)].view(dtype)[:, 0]
            found[field] = values * message.msg_mults[index] if message.msg_mults[index] else values
        return found


def _struct_of(codes: str) -> str:
    return "<" + "".join(FORMAT_TO_STRUCT[code][0] for code in codes)
