"""`quadmimic fly --connect`."""

import numpy as np
import pytest
from twin_autopilot import HOME, METRES_A_DEGREE

from quadmimic.cli.main import main


def mission(folder, latitude, longitude):
    """Up to 2 m, to 4 m north of this home, and down."""
    north = latitude + 4 / METRES_A_DEGREE
    items = [(0, 16, latitude, 488), (3, 22, 0, 2), (3, 16, north, 2), (3, 21, north, 0)]
    lines = [
        f"{number}\t0\t{frame}\t{command}\t0\t0\t0\t0\t{place:.8f}\t{longitude * bool(place):.8f}\t{height}\t1"
        for number, (frame, command, place, height) in enumerate(items)
    ]
    (path := folder / "north.waypoints").write_text("\n".join(["QGC WPL 110", *lines]))
    return str(path)


def fly(rig, *arguments):
    return main(["fly", "universal", *arguments, "--connect", rig.address, "--set-parameters"])


def test_a_mission_from_elsewhere_is_flown_only_with_here(rig, tmp_path, capsys):
    path, log = mission(tmp_path, 10.0, 10.0), tmp_path / "flight.csv"
    assert fly(rig, path, "--arm") == 2 and "--here" in capsys.readouterr().err and not rig.autopilot.armed
    assert fly(rig, path, "--arm", "--here", "--log", str(log)) == 0
    rig.run(0.5)
    assert rig.autopilot.position == pytest.approx([4, 0, 0], abs=rig.autopilot.accuracy) and not rig.autopilot.armed
    flown = np.genfromtxt(log, delimiter=",", names=True)
    assert np.ptp(flown["y"]) == pytest.approx(4, abs=0.3) and np.abs(flown["y"] - flown["target_y"]).max() < 0.3


def test_a_mission_is_flown_at_its_own_latitude_and_longitude(twin_rig, tmp_path):
    assert fly(twin_rig, mission(tmp_path, HOME[0] - 1 / METRES_A_DEGREE, HOME[1]), "--arm") == 0
    assert twin_rig.autopilot.position == pytest.approx([3, 0, 0], abs=0.2)


def test_it_arms_only_when_told_to(twin_rig, capsys):
    assert fly(twin_rig, "hover") == 2
    assert "--arm" in capsys.readouterr().err and not twin_rig.autopilot.armed


def test_an_interrupt_hands_back_and_still_writes_the_flight(twin_rig, tmp_path, capsys):
    def interrupt():
        raise KeyboardInterrupt

    twin_rig.autopilot.hover_at(2.0)
    twin_rig.at_speed(1.0, interrupt)
    assert fly(twin_rig, "lemniscate", "--plot", str(tmp_path / "flight.png")) == 130
    assert twin_rig.autopilot.mode == "hold" and twin_rig.autopilot.armed and (tmp_path / "flight.png").exists()
    assert "has the drone" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["universal", "--arm"], "--arm needs --connect"),
        (["universal", "--gui", "--connect", "udpin:127.0.0.1:0"], "--gui is for the simulator"),
        (["dslpid", "--connect", "udpin:127.0.0.1:0"], "only rotor speeds"),
    ],
)
def test_mistakes_are_named_before_connecting(arguments, message, capsys):
    assert main(["fly", *arguments]) == 2 and message in capsys.readouterr().err
