"""`fly` on the true drone."""

import re

import pytest

from quadmimic.cli.main import main

MISSION = """QGC WPL 110
0 1 0 16 0 0 0 0 45 8 400 1
1 0 3 22 0 0 0 0 0 0 1.5 1
2 0 3 16 0 0 0 0 45.00003 8 1.5 1
3 0 3 21 0 0 0 0 0 0 0 1
"""


@pytest.fixture
def flown(tmp_path, capsys):
    def flown(text, *options):
        """The largest error, speed and tilt that the summary gives."""
        (tmp_path / "path.txt").write_text(text)
        assert main(["fly", "universal", str(tmp_path / "path.txt"), "--airframe", "f550", *options]) == 0
        found = re.search(r"error (\S+) m.*\nGreatest speed (\S+) m/s, greatest tilt (\S+)°", capsys.readouterr().out)
        return tuple(map(float, found.groups()))

    return flown


def test_a_corner_timed_at_speed_costs_under_30_degrees(flown):
    error, speed, tilt = flown("t,x,y,z\n0,0,0,2\n2.5,5,0,2\n5,5,5,2\n")
    assert error < 0.05
    assert 2 < speed < 3.8
    assert 15 < tilt < 30


def test_a_mission_is_flown_from_the_ground_and_back_within_the_limits(flown):
    error, speed, tilt = flown(MISSION, "--max-speed", "1", "--max-tilt", "8")
    assert error < 0.1
    assert 0.8 < speed < 1
    assert 3 < tilt < 8


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [("--max-tilt", "0.35", "in degrees: 20"), ("--max-tilt", "95", "below 90"), ("--max-speed", "nan", "in m/s")],
)
def test_a_limit_in_the_wrong_unit_is_refused(capsys, option, value, message):
    with pytest.raises(SystemExit, match="2"):
        main(["fly", "universal", option, value])
    assert message in capsys.readouterr().err
