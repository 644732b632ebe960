from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from quadmimic.control.neural.model import load_model
from quadmimic.export import export

FIRMWARE = Path(__file__).parent / "firmware"
FIRMWARE_HEADERS = (
    "attitude_controller", "autoconf", "config", "controller", "controller_pid", "log", "motors", "param", "pm",
    "position_controller", "usec_time",
)  # fmt: skip


def padded(model, units=300):
    """The same controller, too large for one tick: its last hidden layer has that many more units, all idle."""
    *first, hidden, last = model.layers
    assert hidden.bias is None
    hidden = replace(hidden, kernel=np.pad(hidden.kernel, ((0, 0), (units, 0))))
    return replace(model, layers=(*first, hidden, replace(last, kernel=np.pad(last.kernel, ((units, 0), (0, 0))))))


@pytest.fixture(scope="session")
def glued(tmp_path_factory):
    """From "rpm", "rates" or "sliced" to an export's folder, and what builds it in the stand-in firmware."""

    @cache
    def make(name):
        folder, model = tmp_path_factory.mktemp(name), load_model("universal")
        model, output = (padded(model), "rpm") if name == "sliced" else (model, name)
        export(model, "c", folder, hover_pwm=47_000, output=output)
        for header in FIRMWARE_HEADERS:
            (folder / f"{header}.h").write_text('#include "firmware.h"\n')
        sources = [folder / "quadmimic.c", folder / "crazyflie/controller_quadmimic.c", *FIRMWARE.glob("*.c")]
        return folder, [f"-I{folder}", f"-I{FIRMWARE}", *sources]

    return make
