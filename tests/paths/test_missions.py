import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import Limits, QuadmimicError
from quadmimic.paths import load_path
from quadmimic.paths.geography import Place
from quadmimic.paths.timed_path import Routing

HOME = Place(45.0, 8.0, 400.0)
NORTH, EAST = 1 / 111_131.8, 1 / 78_846.8  # degrees per metre at 45°, from tables of WGS 84


def item(command, east=None, north=0, height=0, frame=3, params=()):
    place = (0, 0) if east is None else (HOME.latitude + north * NORTH, HOME.longitude + east * EAST)
    first = [*params, *(0, 0, 0, None)[len(params) :]]
    return {"type": "SimpleItem", "command": command, "frame": frame, "params": [*first, *place, height]}


def plan(*items, **others):
    mission = {"items": items, "plannedHomePosition": HOME, "hoverSpeed": 4, "cruiseSpeed": 15, "firmwareType": 12}
    return json.dumps({"fileType": "Plan", "mission": mission, **others}, indent=1)


def wpl(*items, home=HOME):
    rows = [(0, 16, 0, 0, 0, 0, *home), *((each["frame"], each["command"], *each["params"]) for each in items)]
    lines = ("\t".join(str(value or 0) for value in (number, 0, *row, 1)) for number, row in enumerate(rows))
    return "\n".join(["QGC WPL 110", *lines]) + "\n"


TAKEOFF, RETURN = item(22, 0, 0, 10), item(20, frame=2)
ITEMS = (TAKEOFF, item(16, 0, 60, 10, params=[3]), item(178, frame=2, params=[1, 2]), item(16, 40, 60, 10), RETURN)


@pytest.fixture
def load(tmp_path):
    def load(text, name="mission.txt", **routing):
        (tmp_path / name).write_text(text, newline="")
        return load_path(tmp_path / name, 48, routing=Routing(**routing))

    return load


def motion(path):
    return path.curve(np.arange(0, path.duration + 0.02, 0.02))


def visits(path, point):
    """How many times the path comes within 10 cm of a point."""
    near = np.linalg.norm(motion(path)[0, :, :3] - point, axis=1) < 0.1
    return np.count_nonzero(np.diff(near.astype(int), prepend=0) > 0)


@pytest.mark.parametrize(("form", "speed"), [(plan, 4), (wpl, 5)])
def test_a_mission_takes_off_holds_changes_speed_returns_and_lands(load, form, speed):
    path = load(form(*ITEMS))
    position, velocity, *_ = motion(path)[..., :3]
    assert (path.origin, path.notes) == (HOME, [])
    assert_allclose(position[[0, -1]], 0, atol=1e-9)
    assert [visits(path, point) for point in ([0, 0, 10], [0, 60, 10], [40, 60, 10])] == [2, 1, 1]
    assert 3 < 0.02 * (np.linalg.norm(position - [0, 60, 10], axis=1) < 0.002).sum() < 3.6
    assert_allclose(velocity.max(axis=0), [2, speed, 2], rtol=0.05)
    assert np.abs(position[position[:, 2] < 9.5, :2]).max() < 1e-6
    assert velocity[position[:, 2] < 0.4, 2].min() > -0.32


def test_the_limits_bind_a_mission(load):
    path = load(plan(*ITEMS), limits=Limits(speed=1))
    assert np.linalg.norm(motion(path)[1, :, :3], axis=1).max() < 1
    assert path.notes == ["The limits allow 0.93 m/s, where up to 4 m/s is asked for."]


@pytest.mark.parametrize("form", [plan, wpl])
@pytest.mark.parametrize(("frame", "altitude"), [(0, 410), (5, 410), (3, 10), (6, 10), (10, 10)])
def test_altitudes_count_from_their_frame(load, form, frame, altitude):
    path = load(form(item(16, 20, 30, altitude, frame)))
    assert_allclose(path.at(path.duration).position, [20, 30, 10], atol=0.01)
    assert visits(path, [0, 0, 10]) == 1
    assert any("flat" in note for note in path.notes) == (frame == 10)


@pytest.mark.parametrize(("frame", "place"), [(1, [30, 20, -10]), (4, [20, 30, 10])])
def test_local_frames(load, frame, place):
    path = load(plan({"command": 16, "frame": frame, "params": [0, 0, 0, None, *place]}))
    assert_allclose(path.at(path.duration).position, [20, 30, 10])


def test_zeros_keep_the_place_and_the_altitude(load):
    path = load(wpl(item(22, height=10), item(16, 20, 0, 0), item(16, height=15), item(21)))
    assert [visits(path, point) for point in ([20, 0, 15], [20, 0, 0])] == [1, 1]


def test_a_landing_is_approached_level_and_may_be_left_again(load):
    path = load(plan(TAKEOFF, item(21, 20, 0), item(16, 40, 0, 5)))
    assert [visits(path, point) for point in ([20, 0, 10], [20, 0, 0], [20, 0, 5], [40, 0, 5])] == [1, 1, 2, 1]


def test_a_jump_repeats(load):
    path = load(wpl(TAKEOFF, item(16, 10, 0, 10), item(16, 10, 10, 10), item(177, params=[2, 2])))
    assert visits(path, [10, 10, 10]) == 3


@pytest.mark.parametrize(
    ("turn", "degrees"),
    [
        (item(16, 10, 0, 10, params=[0, 0, 0, 0]), 90),
        (item(115, params=[0, 0, 1, 0]), -270),
        (item(115, params=[180, 0, -1, 0]), 270),
        (item(115, params=[30, 0, 1, 1]), -30),
    ],
)
def test_compass_headings_become_yaw_from_east(load, turn, degrees):
    assert load(plan(TAKEOFF, turn)).at(math.inf).yaw == pytest.approx(math.radians(degrees))


def test_a_survey_is_flown_and_what_is_not_is_named(load):
    camera = item(206, frame=2)
    inner = {"Items": [item(16, 10, 0, 10), camera, item(16, 10, 20, 10), camera]}
    survey = {"type": "ComplexItem", "complexItemType": "survey", "TransectStyleComplexItem": inner}
    scan = {"type": "ComplexItem", "complexItemType": "StructureScan"}
    items = (TAKEOFF, survey, scan, item(31010), item(177, params=[1, -1]), RETURN, item(16, 50, 0, 10))
    path = load(plan(*items, geoFence={"circles": [{}]}))
    assert visits(path, [10, 20, 10]) == 1
    assert path.notes == [
        "Not flown: DO_SET_CAM_TRIGG_DIST (206), items 3, 5.",
        "Not flown: StructureScan, item 6.",
        "Not flown: command 31010, item 7.",
        "Not flown: the endless repeats of DO_JUMP (177), item 8.",
        "Not flown: the unreachable WAYPOINT (16), item 10.",
        "Not used: the geofence.",
    ]


def test_home_may_be_missing_or_be_where_the_drone_stands(load):
    items = (item(22, height=10), item(16, 0, 0, 10), item(16, 20, 0, 10))
    assert_allclose(load(wpl(*items, home=(0, 0, 0))).at(math.inf).position, [20, 0, 10], atol=0.01)
    moved = load(wpl(*items), home=HOME._replace(latitude=HOME.latitude + 5 * NORTH))
    assert_allclose(moved.at(math.inf).position, [20, -5, 10], atol=0.01)


def test_the_date_line_is_no_distance():
    assert_allclose(Place(0, 179.9999, 0).offsets(0, -179.9999), [22.264, 0], atol=1e-3)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\t", "  ").replace("\n", "\n\n# a comment\n"),
        lambda text: text.replace(".", ","),
        lambda text: text.replace("\t", ","),
        lambda text: text.replace("\t", '";"').replace(".", ","),
    ],
)
def test_a_text_mission_as_people_save_it(load, saved):
    assert load(saved(wpl(*ITEMS))).duration == load(wpl(*ITEMS)).duration


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (plan(*ITEMS)[:-20], "not a valid plan"),
        ("{}", "lacks the key 'mission'"),
        (plan(TAKEOFF | {"params": [0]}), "item 1 has 1 params"),
        (plan(item(206)), "never leaves the ground"),
        (plan(TAKEOFF, item(16, 9, 9, 390, frame=0)), "item 2: it is at -10.0 m"),
        (plan(TAKEOFF, item(16, 2e5, 0, 10)), "item 2: .* not within 100 km of home"),
        (plan(item(16, 1, 1, 10, frame=8)), "its frame is 8"),
        (wpl(item(16, 1, 1, 410, frame=0), home=(0, 0, 0)), "Set a home"),
        (plan(TAKEOFF | {"params": [0, 0, 0, 0, None, 8, 10]}), "only one of a latitude"),
        (wpl(TAKEOFF, item(177, params=[9, 1])), "jumps to item 9"),
        (wpl(TAKEOFF, item(177, params=[2, 1e9])), "over 100,000 items"),
        (wpl(TAKEOFF) + "2\t0\t3\n", "line 4: an item has 12 values"),
        (wpl(TAKEOFF).replace("\t22", "\tup"), "line 3: .*'up'"),
        ("QGC WPL 100\n", "QGC WPL 110"),
        ("x,y,z\n0,0,1\n", "no mission"),
    ],
)
def test_a_doubtful_mission_is_refused_with_the_cause(load, text, message):
    with pytest.raises(QuadmimicError, match=message):
        load(text, "mission.plan")
