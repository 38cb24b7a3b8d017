"""`caserec schedule`: the settings file's schedule, on this machine."""

import signal
import sys
from pathlib import Path

import click

from caserec.cli.options import settings_option
from caserec.cli.run import flow_command
from caserec.errors import require


@click.command()
@settings_option
def schedule(settings_file: Path | None) -> None:
    """Retrain now and at each `schedule.cron`, and refresh at each `schedule.refresh_cron`, until stopped."""
    from caserec.config.load import load_settings
    from caserec.scheduling import Chore, Scheduler

    def command(name: str) -> list[str]:
        return [sys.executable, "-m", "caserec", name, "--settings", str(settings_file)]

    settings, chores = load_settings(settings_file), []
    if cron := settings.schedule.cron:
        retrain = flow_command(settings_file, ["run", "--scheduled"])
        chores.append(Chore(cron, {"retrain": retrain, "expiry": command("expire")}, at_start=True))
    if cron := settings.schedule.refresh_cron:
        chores.append(Chore(cron, {"refresh": command("refresh")}))
    require(
        chores, "Nothing is scheduled. Give --settings a file with a line like schedule.cron = '0 3 * * *'."
    )
    scheduler = Scheduler(settings.schedule, settings.compute.timeout_hours * 3600)
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, lambda *_: scheduler.stopping.set())
    scheduler.run(chores)
