import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import Limits, QuadmimicError
from quadmimic.paths import NAMES, POLYNOMIAL_COLUMNS, load_trajectory, plan_trajectory, signals
from quadmimic.paths.timed_path import Routing
from quadmimic.physics.state import Reference

RATE = 48
HEADER = "t,x,y,z,yaw"
ROWS = np.array([[0, 0, 0, 1, 0], [1.5, 0.75, 0, 1, 0.25], [3, 0.75, 0.5, 1.5, 0.5]])


def csv(header, rows, digits=12):
    return header + "\n" + "".join(",".join(f"{round(value, digits):.15g}" for value in row) + "\n" for row in rows)


def labelled(*labels, name="note"):
    return "".join(f"{label},{line}\n" for label, line in zip((name, *labels), CLEAN.splitlines(), strict=True))


CLEAN = csv(HEADER, ROWS)


@pytest.fixture
def plan(tmp_path):
    def plan(text, **options):
        (tmp_path / "path.csv").write_text(text, newline="")
        return plan_trajectory(tmp_path / "path.csv", RATE, **options)

    return plan


@pytest.fixture
def read(plan):
    """The reference along the path itself, with a value for each step."""

    def read(text, **options):
        planned = plan(text, **options)
        return Reference.of(planned.targets[: planned.scored_steps].T)

    return read


def test_timed_waypoints_are_reached_on_time(plan):
    targets = plan(CLEAN).targets
    assert_allclose(targets[[0, 72, 144], :4], ROWS[:, 1:], atol=1e-9)
    assert_allclose(targets[[0, 144], 4:], 0, atol=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "# " + CLEAN.replace(",", " "),
        CLEAN.replace(",", ", ").upper(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "My path, 2 legs\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
        "# columns: none, t, x, y, z, yaw\n" + CLEAN,
        CLEAN.replace("\n", ",\n"),
        CLEAN + "#4,0,0,1,0\n# TODO!\n",
        csv("t[s],x[m],y[m],z[m],yaw[rad]", ROWS),
        csv("seconds,p_x,p_y,p_z,heading", ROWS),
        csv("Time (s),posx,posy,posz,psi", ROWS),
        csv("timestamp,pose.position.x,pose.position.y,altitude,yaw_rad", ROWS),
        csv("time_ms,X (mm),Y (mm),Z (mm),Yaw (°)", ROWS * [1000, 1000, 1000, 1000, 180 / math.pi]),
        csv("t/min,x in cm,y_cm,z [ft],yaw_deg", ROWS * [1 / 60, 100, 100, 1 / 0.3048, 180 / math.pi]),
        csv(HEADER, ROWS[[0, 1, 1, 2]]),
        labelled("#1", "#2", "#3"),
        labelled("#1", "#2", "#3", name="id"),
        labelled(1, 2, 3, name="#"),
        labelled(7, 7, 7, name="id"),
        labelled('"two\nlines, of text"', '5" pipe', ""),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_path(plan, text):
    assert_allclose(plan(text).targets, plan(CLEAN).targets, atol=1e-8)


@pytest.mark.parametrize("text", ["0,0,1\n1,0,1\n", "My path\n0;0;1,0\n1;0;1\n", "0 0 1\n1e0  0 1 \n"])
def test_three_columns_with_no_header_are_x_y_and_z(plan, text):
    assert_allclose(plan(text).targets, plan("x,y,z\n0,0,1\n1,0,1\n").targets)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(".", ","), "decimal commas"),
        (CLEAN.replace("1.5,0.75", "0,0.75"), "line 3: t does not increase"),
        (CLEAN.replace("0.25", "a bit"), "line 3: yaw is 'a bit'"),
        (CLEAN.replace("\n1.5", "\n#DIV/0!"), "line 3: t is '#DIV/0!'"),
        ("x,y\n1,2\n", "lacks these columns of a waypoint file: z"),
        ("0,0,0,1\n1,1,0,1\n", "no header, and its 4 columns could mean several things"),
        (",0,1\n1,0,1\n", "line 1: x is empty"),
        ("0,O,1\n1,0,1\n", "line 1: y is 'O'"),
        ("a,b,h\n47,8,1\n47.1,8,1\n", "no header line that names a column we know"),
        ("lat,lon,alt\n147,8,1\n147.001,8,1\n", "line 2: this is not a latitude"),
        ("x,y,z\n10.0000,20.0000,5\n10.0001,20.0000,5\n10.0001,20.0001,5\n", "look like degrees"),
        ("-35.3632,149.1652,20\n-35.3601,149.1679,20\n", "look like degrees"),
        ("0 0 0 1 0 0 0 0\n2 1 0 1 0.5 0 0 0\n", "line 1: qx, qy, qz and qw have a norm of 0"),
        (csv(HEADER, [[t / 1e4, t / 1e4, 0, 1, 0] for t in range(9)]), "not 0.0008"),
        ('x,y,z\n"1,250",0,1\n', "decimal or a thousands mark"),
        (labelled('"start', "a", "b"), 'line 2: a " opens here'),
        (labelled('"start', 'middle"', "b"), 'line 2: a " opens here'),
        (labelled(1, "#2", 3), "line 3: this row starts with #"),
        (labelled("a", "b", "Total"), "line 4: the row 'Total'"),
        (labelled(1, 2, "Grand total"), "line 4: the row 'Grand total'"),
        ("note,x,y,z\na,0,1,1\nb,2,1,1.5\nSumme,2,2,2.5\n", "line 4: the row 'Summe'"),
        (labelled(1, 1, 2, name="id"), "several drones, by id: 1, 2. Choose with --drone"),
        (csv("t,x (yd),y,z,yaw", ROWS), r"the unit of 'x \(yd\)'"),
        (csv("t,x[mm],y,z,yaw", ROWS), "'y' has no unit"),
        (csv("t,x,y,z,time", ROWS * [1, 1, 1, 1, 0]).replace("t,", "stamp,"), "both give t"),
        (csv("flight_time,x,y,z,yaw", ROWS), "'flight_time', whose meaning is not plain"),
        (csv(HEADER, ROWS * [1, 1000, 1000, 1000, 1]), r"m/s.*x\[mm\]"),
        (csv(HEADER, ROWS * [1e4, 1, 1, 1, 1]), r"t\[ms\]"),
        (csv(HEADER, [[t, 0, 0, 1, 1.5 * t] for t in range(61)]), "reaches 90, in degrees or in radians"),
        (csv(HEADER, ROWS * [1, 1, 1, -1, 1]), "never rises above the floor"),
        ("x,y,z\n0,0,0\n0,0,-1\n", "never rises above the floor"),
        ("x,y,z\n0,0,1\n0,0,-1\n", "line 3: z is -1 m, which is under the floor"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(plan, text, message):
    with pytest.raises(QuadmimicError, match=message):
        plan(text)


def test_what_is_left_out_is_said(plan):
    text = csv("t,x,y,z,speed,target_x", np.c_[ROWS, ROWS[:, 0]][[0, 1, 1, 2]]) + "#4,0,0,1,0,0\n"
    assert plan(text).notes == (
        "Dropped 1 repeated row.", "Columns not used: speed, target_x.", "Left out line 6, marked with #."
    )  # fmt: skip


def test_one_of_several_drones_is_chosen(read):
    text = "id,x,y,z,t\na,0,0,1,0\nb,5,0,2,0\na,1,0,1,2\nb,6,0,2,4\n"
    assert_allclose(np.array(read(text, drone="b").position)[:, [0, -1]].T, [[5, 0, 2], [6, 0, 2]])
    with pytest.raises(QuadmimicError, match="Choose from: a, b"):
        read(text, drone="c")


@pytest.mark.parametrize(
    ("written", "final"),
    [
        ([0, 4.71], 4.71),
        ([0, 6.283], 6.283),
        ([-3.14, 3.14], 3.14),
        ([0, 4.71, 0], 0),
        ([0, 1.57, 6.283], 6.283),
        ([0, 12.566], 12.566),
        (np.linspace(0, 9.3, 8), 9.3),
        ([0, 90], math.pi / 2),
        ([45, 45], math.pi / 4),
        ([0, 270], 1.5 * math.pi),
        ([170, -170], math.radians(190)),
        ([0, 90, 180, 270, 0], math.tau),
        ([0, 1.57, 3.14, -1.57], math.tau - 1.57),
        (np.linspace(0, 9.3, 50) % math.tau, 9.3),
        (np.linspace(0, 89.5, 100), math.radians(89.5)),
    ],
)
def test_yaw_turns_as_written_unless_it_is_plainly_wrapped(plan, written, final):
    times = np.linspace(0, 8, len(written))
    yaw = plan(csv(HEADER, [[t, 0, 0, 1, yaw] for t, yaw in zip(times, written, strict=True)])).targets[:, 3]
    assert yaw[-1] == pytest.approx(final)
    assert np.abs(np.diff(yaw)).max() < 0.1


def test_a_turn_on_the_spot_is_given_time(read):
    assert read("x,y,z,yaw\n0,0,1,0\n0,0,1,3\n").yaw_rate.max() == pytest.approx(math.pi / 2, rel=0.15)


@pytest.mark.parametrize("header", ["# timestamp tx ty tz qx qy qz qw\n", "# ground truth\n", ""])
def test_a_tum_trajectory_gives_its_times_and_its_heading(plan, header):
    planned = plan(header + "100 0 0 1 0 0 0 1\n102 1 0 1 0 0 0 1\n104 1 1 1 0 0 0.7071 0.7071\n")
    assert (planned.scored_steps, planned.notes) == (4 * RATE + 1, ())
    assert_allclose(planned.targets[[2 * RATE, 4 * RATE], :4], [[1, 0, 1, 0], [1, 1, 1, math.pi / 2]], atol=1e-9)


def test_latitude_and_longitude_are_flown_in_metres(plan):
    targets = plan("Latitude,Longitude,Alt (m)\n10,20,5\n10.0001,20,5\n10.0001,20.0001,5\n").targets
    assert_allclose(targets[-1, :3], [10.964, 11.061, 5], atol=1e-3)  # from tables of a degree's length at 10°


def test_a_path_too_small_to_take_any_time_is_scored_as_a_hover(plan):
    assert plan("x,y,z\n0,0,1\n0.00001,0,1\n").scored_steps >= 2 * RATE


def test_close_points_with_hard_corners_are_a_route(read):
    times = np.arange(61) / 10
    found = read(csv("t,x,y,z", np.column_stack([times, 2 * times.clip(0, 3), 2 * (times - 3).clip(0), 1 + 0 * times])))
    assert np.linalg.norm(np.diff(found.velocity), axis=0).max() * RATE < 4.4


def test_a_small_square_at_speed_is_a_route(plan):
    assert "do not allow" in plan("t,x,y,z\n0,0,0,1\n0.5,1,0,1\n1,1,1,1\n1.5,0,1,1\n2,0,0,1\n").notes[0]


@pytest.mark.parametrize("name", ["lemniscate", "step"])
def test_a_path_that_exceeds_a_limit_is_slowed_and_another_is_not(name):
    slowed = plan_trajectory(name, RATE, routing=Routing(Limits(speed=0.3)))
    assert np.linalg.norm(np.diff(slowed.targets[:, :3], axis=0), axis=1).max() * RATE < 0.3
    assert "within the limits" in slowed.notes[0]
    assert_allclose(plan_trajectory(name, RATE, routing=Routing(Limits(speed=99))).targets, load_trajectory(name, RATE))


def circle(times):
    """Its position, velocity, acceleration and jerk: [4, times, 3]."""
    phases = 1.5 * times + np.arange(4)[:, None] * math.pi / 2
    motion = np.stack([np.cos(phases), np.sin(phases), 0 * phases], axis=-1) * 1.5 ** np.arange(4)[:, None, None]
    motion[0, :, 2] = 1
    return motion


@pytest.mark.parametrize(
    ("rate", "header", "digits", "misses"),
    [
        (5, "t,x,y,z", 12, (1e-5, 1e-4, 1e-3, 0.02)),
        (100, "t,x,y,z", 3, (1e-3, 0.01, 0.2, 5)),
        (1, "t,x,y,z,vx,vy,vz,ax,ay,az", 12, (1e-3, 2e-3, 0.02, 0.2)),
        (500, "t,p_x,p_y,p_z,v_x,v_y,v_z,a_lin_x,a_lin_y,a_lin_z,j_lin_x,j_lin_y,j_lin_z", 4, (1e-4,) * 4),
    ],
)
def test_samples_of_a_smooth_path_give_it_back_with_its_derivatives(read, rate, header, digits, misses):
    times = np.arange(8 * rate + 1) / rate
    found = read(csv(header, np.column_stack([times, *circle(times)])[:, : header.count(",") + 1], digits))
    parts = (found.position, found.velocity, found.acceleration, found.jerk)
    for part, expected, miss in zip(parts, circle(np.arange(8 * RATE + 1) / RATE), misses, strict=True):
        assert np.sqrt(np.mean((np.transpose(part) - expected) ** 2)) < miss


def test_velocities_of_some_other_motion_are_not_used(plan):
    times = np.arange(80) / 10
    bare = np.column_stack([times, circle(times)[0]])
    planned = plan(csv("t,x,y,z,vx,vy,vz", np.c_[bare, 100 * circle(times)[1]]))
    assert_allclose(planned.targets, plan(csv("t,x,y,z", bare)).targets)
    assert "does not move as vx, vy, vz say" in planned.notes[0]


@pytest.mark.parametrize("rate", [5, 100])
def test_a_sampled_jump_or_corner_does_not_ring(read, rate):
    times = np.arange(6 * rate + 1) / rate
    found = read(csv("t,x,y,z", np.column_stack([times, times > 1, np.clip(times - 3, 0, 2), 1 + 0 * times])))
    assert_allclose(np.min(found.position, axis=1), [0, 0, 1], atol=1e-9)
    assert_allclose(np.max(found.position, axis=1), [1, 2, 1])
    assert np.abs(found.acceleration).max() < 1e-6


def test_only_a_slow_end_is_held_and_the_hold_is_not_scored(plan):
    slow, fast = (plan(csv("t[s],x,y,z", np.linspace([0, 0, 0, 1], [10, end, 0, 1], 101))) for end in (1, 30))
    assert (slow.scored_steps, len(slow.targets)) == (10 * RATE + 1, 12 * RATE)
    assert_allclose(slow.targets[-1], [1, 0, 1] + [0] * 13)
    assert fast.scored_steps == len(fast.targets) == 10 * RATE + 1
    assert (
        len(plan(csv("t,x,y,z", [[t / 10, t == 10, 0, 1] for t in range(11)])).targets) == 3 * RATE
    )  # a jump is no run-up


def polynomials(**terms):
    rows = np.zeros((2, len(POLYNOMIAL_COLUMNS)))
    rows[:, 0] = 1
    for name, values in terms.items():
        rows[:, POLYNOMIAL_COLUMNS.index(f"{name[:-1]}^{name[-1]}")] = values
    return csv(",".join(POLYNOMIAL_COLUMNS), rows).replace("\n", ",\n")


def test_polynomial_pieces_follow_each_other(plan):
    targets = plan(polynomials(x0=(0, 1), x1=(0, 3), x3=(1, 0), yaw1=(0.5, 0))).targets
    assert_allclose(targets[[24, 72]][:, [0, 2, 4, 9, 10, 13]], [[0.125, 1, 0.75, 0.5, 3, 6], [2.5, 1, 3, 0, 0, 0]])


def test_pieces_that_do_not_meet_are_pointed_out(plan):
    assert plan(polynomials(x0=(0, 0.3), z0=1)).notes == ("The path jumps by 0.30 m where line 3 begins.",)


def test_a_polynomial_path_that_dips_is_lifted_and_a_take_off_is_not(plan):
    dipping = plan(polynomials(z0=(0, -0.5), z1=(-0.5, 0.5)))
    assert dipping.targets[:, 2].min() == pytest.approx(1, abs=0.01)
    assert "lifted by 1.49 m" in dipping.notes[0]
    assert plan(polynomials(z0=(0, 1), z1=(1, 0))).targets[0, 2] == 0


def test_the_public_samples(samples):
    eight = load_trajectory(samples / "crazyswarm_figure8.csv", RATE)
    assert np.ptp(eight[:, 0]) > 1.8
    assert_allclose(eight[-1, :4], eight[0, :4], atol=0.01)
    assert load_trajectory(samples / "paths/crazyswarm2_traj0.csv", RATE)[:, 2].min() > 0.99
    assert_allclose(load_trajectory(samples / "paths/uav_trajectories_waypoints1.csv", RATE)[-1, 1], -1.56996059418)
    third = plan_trajectory(samples / "paths/crazyswarm_waypoints.csv", RATE, drone="3").targets
    assert_allclose(third[[0, 2 * RATE, 4 * RATE], :3], [[1, 1, 1], [1, 1, 3], [1, 2, 2]])


@pytest.mark.parametrize("name", NAMES)
def test_named_signals_start_at_hover_and_give_what_derivatives_they_have(name):
    targets = load_trajectory(name, RATE)
    assert_allclose(targets[0, :4], [0, 0, 1, 0], atol=1e-9)
    smooth = name not in (*signals.STEPPED, "ramp", "null", "hover")
    assert np.any(Reference.of(targets.T).acceleration) == smooth
