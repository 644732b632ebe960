from dataclasses import replace

import pytest
from pytest import approx

from quadmimic import GeometricControl, NNControl, Reference, State
from quadmimic.maths import FLOATS
from quadmimic.maths.compiled import Compiled


@pytest.mark.parametrize("make", [NNControl, GeometricControl])
def test_knowledge_can_be_given_at_each_step_and_traced(make):
    small, large = (make(airframe=name).law for name in ("cf2x", "x500"))
    nests = (small.rest(), State(velocity=(0.1, 0.0, 0.0)), Reference((0.1, -0.1, 0.2), 0.3))
    step = Compiled(lambda xp, knowledge, *rest: replace(small, knowledge=knowledge).step(xp, *rest))
    for law in (small, large):
        told = (law.knowledge, *nests)
        command, _ = step.at(None, told, 0.01)(*told)
        assert command.rpm == approx(law.step(FLOATS, *nests, 0.01)[0].rpm, rel=1e-6)
