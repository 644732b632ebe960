"""Matplotlib figures in our style, and their files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

STYLE = {
    "text.parse_math": False,  # names of models are text
    "font.size": 9,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 5),
    "svg.fonttype": "none",  # text stays text, for a smaller file that an editor can change
    "svg.hashsalt": "quadmimic",  # the same figure gives the same file
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}
UNDATED = {"svg": dict.fromkeys(("Date", "Creator", "Format", "Type")), "pdf": {"CreationDate": None}}


@contextmanager
def figure(width: float, height: float, layout: Any = "constrained") -> Iterator[Figure]:
    """In inches. It needs no display, and leaves the user's Matplotlib settings alone."""
    with mpl.rc_context(STYLE):  # type: ignore[arg-type]
        yield Figure((width, height), layout=layout)


def saved(drawn: Figure, format: str) -> bytes:
    buffer = io.BytesIO()
    drawn.savefig(buffer, format=format, dpi=100, metadata=UNDATED.get(format))
    return buffer.getvalue()
