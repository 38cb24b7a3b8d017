"""Runs commands on a cron schedule, on one machine, until it is told to stop."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import UTC, datetime

from caserec.config.deployment import ScheduleSettings

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 20  # Metaflow takes up to eight to end its tasks


@dataclass(frozen=True)
class Chore:
    """Commands, by name. They run in order, each whether or not the one before it succeeded."""

    cron: str
    commands: Mapping[str, Sequence[str]]
    at_start: bool = False


@dataclass(frozen=True)
class Scheduler:
    """Each command gets a process, so that a crash or a leak ends with it.

    Chores run side by side, but none overlaps itself: times that pass while it runs are dropped.
    """

    schedule: ScheduleSettings
    timeout_seconds: float
    now: Callable[[], datetime] = lambda: datetime.now(UTC)
    stopping: threading.Event = field(default_factory=threading.Event)

    def run(self, chores: Sequence[Chore]) -> None:
        with ThreadPoolExecutor(len(chores)) as pool:
            loops = [pool.submit(self._repeat, chore) for chore in chores]
            wait(loops, return_when=FIRST_EXCEPTION)
            self.stopping.set()
        for loop in loops:
            loop.result()
        self._say("Stopped.")

    def _repeat(self, chore: Chore) -> None:
        if not chore.at_start:
            self._wait_for(chore)
        while not self.stopping.is_set():
            for name, command in chore.commands.items():
                if not self.stopping.is_set():
                    self._say(f"Starting {name}.")
                    self._say(f"The {name} {self._execute(command)}.")
            if not self.stopping.is_set():
                self._wait_for(chore)

    def _wait_for(self, chore: Chore) -> None:
        due = next(self.schedule.times_after(chore.cron, self.now()))
        self._say(f"Next {next(iter(chore.commands))}: {due:%Y-%m-%d %H:%M %Z}.")
        # One long sleep would not notice a suspended machine or a corrected clock.
        while self.now() < due and not self.stopping.wait(_POLL_SECONDS):
            pass

    def _execute(self, command: Sequence[str]) -> str:
        """Returns how it ended."""
        try:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        except OSError as error:
            return f"could not start: {error}"
        deadline = time.monotonic() + self.timeout_seconds
        try:
            while process.poll() is None:
                if self.stopping.wait(_POLL_SECONDS):
                    return "was interrupted"
                if time.monotonic() > deadline:
                    return "ran past compute.timeout_hours, and was stopped"
        finally:
            _end_with_children(process)
        return f"failed with exit code {process.returncode}" if process.returncode else "finished"

    def _say(self, message: str) -> None:
        with contextlib.suppress(OSError):  # the log may be on a full disk
            print(f"{self.now():%Y-%m-%d %H:%M:%S %Z} {message}\n", end="", flush=True)


def _end_with_children(process: subprocess.Popen[bytes]) -> None:
    """As Ctrl-C would, and then by force. A flow that was killed outright leaves its steps running."""
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
        os.killpg(process.pid, signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
