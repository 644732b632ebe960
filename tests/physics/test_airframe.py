from dataclasses import replace

import pytest
from numpy.testing import assert_allclose

from quadmimic import QuadmimicError
from quadmimic.base.recipes import to_toml
from quadmimic.physics.airframe import load_airframe, substeps


def test_crazyflies_hover_and_mix_as_upstream_does(cf2x):
    assert cf2x.hover_rpm == pytest.approx(14468.429, abs=1e-3)
    assert_allclose(cf2x.mixer[:, 1:], [[-0.5, -0.5, -1], [-0.5, 0.5, 1], [0.5, 0.5, -1], [0.5, -0.5, 1]])
    assert_allclose(load_airframe("cf2p").mixer[:, 1:], [[0, -1, -1], [1, 0, 1], [0, 1, -1], [-1, 0, 1]])


@pytest.mark.parametrize(
    ("change", "message"),
    [({"mass": 0.27}, "cannot hover"), ({"spins": (1, 1, -1, -1)}, "singular"), ({"spins": (1, -1)}, "each of the 4")],
)
def test_an_airframe_that_cannot_fly_is_refused(cf2x, change, message):
    with pytest.raises(QuadmimicError, match=message):
        replace(cf2x, **change)


def test_a_file_goes_there_and_back(tmp_path):
    octocopter = load_airframe("octocopter")
    (tmp_path / "mine.toml").write_text(to_toml(octocopter.as_table()))
    assert load_airframe(tmp_path / "mine.toml") == octocopter


def test_a_urdf_gives_its_airframe(tmp_path, cf2x):
    rotors = "".join(
        f'<link name="prop{i}_link"><inertial><origin xyz="{x} {y} 0"/></inertial></link>'
        for i, (x, y) in enumerate(cf2x.rotors)
    )
    (tmp_path / "cf2x.urdf").write_text(f"""<robot>
        <properties kf="3.16e-10" km="7.94e-12" thrust2weight="2.25" prop_radius="0.0231348"
                    drag_coeff_xy="9.1785e-7" drag_coeff_z="10.311e-7"/>
        <link><inertial><mass value="0.027"/><inertia ixx="1.4e-5" iyy="1.4e-5" izz="2.17e-5"/></inertial>
        <collision><geometry><cylinder radius=".06" length=".025"/></geometry></collision></link>{rotors}</robot>""")
    read = load_airframe(tmp_path / "cf2x.urdf")
    assert read.max_rpm == pytest.approx(cf2x.max_rpm)
    assert replace(read, max_rpm=cf2x.max_rpm) == cf2x

    more = (tmp_path / "cf2x.urdf").read_text().replace("</robot>", '<link name="prop4_link"/></robot>')
    (tmp_path / "more.urdf").write_text(more)
    with pytest.raises(QuadmimicError, match="over 4 rotors"):
        load_airframe(tmp_path / "more.urdf")


def test_physics_runs_at_240_hz_or_just_above():
    assert [rate * substeps(rate) for rate in (48, 50, 100, 500)] == [240, 250, 300, 500]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("model.sdf", '<?xml version="1.0"?><sdf version="1.9"><model/></sdf>', "Gazebo SDF.*quad_x.*check_simulator"),
        ("x2.xml", '<mujoco model="x2"/>', "MuJoCo MJCF.*check_simulator"),
        ("renamed.toml", "\n<mujoco/>", "MuJoCo MJCF"),
        ("copter.param", "ACRO_BAL_PITCH,1\n", "autopilot's parameters.*quad_x"),
        ("px4.txt", "# Onboard parameters\n1\t1\tSYS_AUTOSTART\t4001\t6\n", "autopilot's parameters"),
    ],
)
def test_other_formats_are_refused_by_name(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(QuadmimicError, match=words):
        load_airframe(tmp_path / name)


def test_info_describes_an_airframe(run):
    printed = " ".join(run("info", "x500").split())
    assert "thrust over weight 3.25 known" in printed and "hover throttle 0.555" in printed
    assert "motor_order=(0, 2, 3, 1)" in printed and "2 rear right clockwise" in printed
    printed = " ".join(run("info", "quad_x").split())
    assert "2.50 assumed" in printed and "in the order of PX4's and ArduPilot's quad_x" in printed
