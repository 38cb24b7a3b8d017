from types import SimpleNamespace

import pytest

from caserec.pipeline import progress


@pytest.mark.parametrize(
    ("seconds", "share", "line"),
    [
        (5, 0.5, ""),
        (20, 0.001, "fit: 0%\n"),
        (20, 0.25, "fit: 25%, about 01:00 left\n"),
        (600, 0.02, "fit: 2%, about 8:10:00 left\n"),
    ],
)
def test_the_time_left_is_given_only_once_it_can_be_judged(monkeypatch, capsys, seconds, share, line):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, seconds]).__next__))
    progress.Progress("fit")(share)
    assert capsys.readouterr().out == line
