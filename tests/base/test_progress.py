import re

from quadmimic.base import progress as module
from quadmimic.base.progress import progress


def test_a_log_gets_plain_lines_from_long_work_only(capsys, monkeypatch):
    assert list(progress(range(3), unit="flight")) == [0, 1, 2]
    assert capsys.readouterr().err == ""

    monkeypatch.setattr(module, "LINE_PERIOD", 1e-9)
    with progress(total=8, unit="update", initial=2) as bar:
        bar.update(2)
        bar.update(2)
    lines = r"4 of 8 updates \(50%\) in 00:00, about 00:00 to go\n6 of 8 updates \(75%\) [^\r]*\n"
    assert re.fullmatch(lines, capsys.readouterr().err)
