import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import QuadmimicError
from quadmimic.simulation.trajectories import NAMES, POLYNOMIAL_COLUMNS, load_trajectory

CLEAN = "t,x,y,z,yaw\n0,0,0,1,0\n1.5,0.75,0,1,0.25\n3,0.75,0.5,1.5,0.5\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "path.csv").write_text(text, newline="")
        return load_trajectory(tmp_path / "path.csv", 48)

    return read


def test_waypoints_are_joined_by_lines(read):
    assert_allclose(read(CLEAN)[36], [0.375, 0, 1, 0.125, 0.5, 0, 0])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").upper(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "My path, 2 legs\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN + "#4,0,0,1,0\n# TODO!\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_path(read, text):
    assert_allclose(read(text), read(CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(".", ","), "decimal commas"),
        (CLEAN.replace("1.5,0.75", "0,0.75"), "line 3: t does not increase"),
        (CLEAN.replace("0.25", "a bit"), "line 3: yaw is 'a bit'"),
        (CLEAN.replace("0.25", "90"), "degrees"),
        (CLEAN.replace("\n1.5", "\n#DIV/0!"), "line 3: t is '#DIV/0!'"),
        ("x,y\n1,2\n", "lacks these columns of a waypoint file: z"),
        ("0,0,1\n1,0,1\n", "no header"),
        ('x,y,z\n"1,250",0,1\n', "decimal or a thousands mark"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, text, message):
    with pytest.raises(QuadmimicError, match=message):
        read(text)


def test_polynomial_pieces_follow_each_other(read):
    rows = np.zeros((2, 33))
    rows[:, 0], rows[0, 3], rows[1, 1:3] = 1, 1, (1, 2)  # x = t², then 1 + 2t
    targets = read(
        "\n".join([",".join(["duration", *POLYNOMIAL_COLUMNS]), *(",".join(map(str, row)) + "," for row in rows)])
    )
    assert_allclose(targets[[24, 72]][:, [0, 2, 4]], [[0.25, 1, 1], [2, 1, 2]])


def test_crazyswarms_figure_of_eight_closes(samples):
    targets = load_trajectory(samples / "crazyswarm_figure8.csv", 48)
    assert np.ptp(targets[:, 0]) > 1.8
    assert_allclose(targets[-1], targets[0], atol=0.01)


@pytest.mark.parametrize("name", NAMES)
def test_named_signals_start_at_hover(name):
    assert_allclose(load_trajectory(name, 48)[0, :4], [0, 0, 1, 0], atol=1e-9)
