import itertools
import os
import signal
import sys
import threading
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from caserec.cli import main
from caserec.config.deployment import ScheduleSettings
from caserec.config.load import resolve_settings
from caserec.errors import CaserecError
from caserec.scheduling import Chore, Scheduler

EACH_MINUTE, NEVER_SOON = "* * * * *", "0 3 29 2 *"
# Says that it is up, and leaves a child behind that ignores Ctrl-C and holds the same pipe open.
HANGS = "(trap '' INT; echo up; sleep 600) > {pipe} & wait"


def python(code):
    return [sys.executable, "-c", code]


class Rehearsal(Scheduler):
    """Its clock gains a minute at each look. It stops once it has said `last_words`."""

    def __init__(self, last_words, times=1, timeout_seconds=600):
        ticks = (datetime(2025, 3, 1, tzinfo=UTC) + timedelta(minutes=n) for n in itertools.count())
        lock = threading.Lock()

        def now():
            with lock:
                return next(ticks)

        super().__init__(ScheduleSettings(), timeout_seconds, now)
        self.said, self.last_words, self.times = [], last_words, times

    def _say(self, message):
        self.said.append(message)
        if sum(self.last_words in line for line in self.said) >= self.times:
            self.stopping.set()

    @property
    def outcomes(self):
        return [line for line in self.said if line.startswith("The ")]


def test_a_failure_stops_neither_the_next_command_nor_the_next_run():
    scheduler = Rehearsal("The expiry", times=2)

    scheduler.run([Chore(EACH_MINUTE, {"retrain": python("exit(3)"), "expiry": python("")})])

    assert scheduler.outcomes == ["The retrain failed with exit code 3.", "The expiry finished."] * 2


def test_a_command_that_cannot_start_is_tried_again(tmp_path):
    scheduler = Rehearsal("could not start", times=2)

    scheduler.run([Chore(EACH_MINUTE, {"retrain": [str(tmp_path / "absent")]})])

    assert len(scheduler.outcomes) == 2


def test_refreshes_go_on_during_a_retrain_which_never_overlaps_itself():
    scheduler = Rehearsal("The refresh finished", times=2)
    retrain = Chore(EACH_MINUTE, {"retrain": ["sleep", "600"], "expiry": python("")}, at_start=True)

    scheduler.run([retrain, Chore(EACH_MINUTE, {"refresh": python("")})])

    assert scheduler.said.count("Starting retrain.") == 1
    assert scheduler.outcomes == [*["The refresh finished."] * 2, "The retrain was interrupted."]


def test_a_chore_waits_for_its_time():
    scheduler = Rehearsal("Next refresh: 2028-02-29 03:00 UTC")

    scheduler.run([Chore(NEVER_SOON, {"refresh": python("")})])

    assert scheduler.outcomes == []


def test_a_command_that_hangs_is_stopped():
    scheduler = Rehearsal("The expiry", timeout_seconds=0)

    scheduler.run([Chore(NEVER_SOON, {"retrain": ["sleep", "600"], "expiry": ["true"]}, at_start=True)])

    assert scheduler.outcomes[0] == "The retrain ran past compute.timeout_hours, and was stopped."


def test_nothing_outlives_a_stopped_command(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    scheduler = Rehearsal("The retrain")
    chore = Chore(NEVER_SOON, {"retrain": ["sh", "-c", HANGS.format(pipe=pipe)]}, at_start=True)
    thread = threading.Thread(target=scheduler.run, args=[[chore]])

    thread.start()
    with pipe.open() as child:
        assert child.readline() == "up\n"
        scheduler.stopping.set()
        assert child.read() == ""  # the end comes only once the child is dead
    thread.join()

    assert scheduler.outcomes == ["The retrain was interrupted."]


@pytest.mark.parametrize(
    "night", [datetime(2025, 3, 29, 12, tzinfo=UTC), datetime(2025, 10, 25, 12, tzinfo=UTC)]
)
def test_a_nightly_run_happens_once_when_the_clocks_change(night):
    times = ScheduleSettings(timezone="Europe/Paris").times_after("30 2 * * *", night)

    assert [next(times).day - night.day for _ in range(2)] == [1, 2]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"schedule": {"cron": "daily"}}, "five fields"),
        ({"schedule": {"cron": ""}}, "five fields"),
        ({"schedule": {"refresh_cron": "0 0 30 2 *"}}, "refresh_cron = '0 0 30 2 \\*': bad day-of-month"),
        ({"schedule": {"timezone": "Paris"}}, "such as Europe/Paris"),
        ({"compute": {"backend": "kubernetes"}}, "needs an image"),
        ({"compute": {"retries": 5}}, "from 0 to 4"),
        ({"compute": {"timeout_hours": 0}}, "at least a minute"),
    ],
)
def test_bad_settings_are_refused(values, complaint):
    with pytest.raises(CaserecError, match=complaint):
        resolve_settings(values)


def test_the_command_needs_a_schedule():
    result = CliRunner().invoke(main, ["schedule"])

    assert (result.exit_code, "Nothing is scheduled" in result.output) == (1, True)


def test_the_command_retrains_then_expires_and_refreshes_apart(tmp_path, monkeypatch):
    (file := tmp_path / "my.toml").write_text("schedule = {cron = '0 3 * * *', refresh_cron = '30 * * * *'}")
    chores = []
    monkeypatch.setattr(Scheduler, "run", lambda _, given: chores.extend(given))
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    assert CliRunner().invoke(main, ["schedule", "--settings", str(file)]).exit_code == 0

    nightly, hourly = chores
    assert (nightly.cron, nightly.at_start, hourly.cron) == ("0 3 * * *", True, "30 * * * *")
    assert nightly.commands["retrain"][-3:] == [str(file), "run", "--scheduled"]
    assert nightly.commands["expiry"][-3:] == ["expire", "--settings", str(file)]
    assert hourly.commands["refresh"][-3:] == ["refresh", "--settings", str(file)]
