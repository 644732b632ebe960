import os

import pytest
from real_autopilot import VARIABLES, RealAutopilot
from rig import Rig
from twin_autopilot import TwinAutopilot

KINDS = list(VARIABLES)


@pytest.fixture(params=[*KINDS, *(f"real {kind}" for kind in KINDS if VARIABLES[kind] in os.environ)])
def autopilot(request, tmp_path):
    """On the ground, with stock parameters: the twin as each autopilot, and each real one that a variable names."""
    if request.param in KINDS:
        return TwinAutopilot(request.param)
    real = RealAutopilot(request.param.removeprefix("real "), tmp_path)
    request.addfinalizer(real.close)
    real.wait_until_booted()
    return real


@pytest.fixture
def rig(autopilot):
    with Rig(autopilot) as rig:
        yield rig


@pytest.fixture(params=KINDS)
def twin_rig(request):
    """For what only the twin can be made to do."""
    with Rig(TwinAutopilot(request.param)) as rig:
        yield rig
