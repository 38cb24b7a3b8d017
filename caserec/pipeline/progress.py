"""Progress as whole lines, since a flow's steps share one terminal and their logs are kept."""

import time

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 15
# Until one of these, start-up and waiting for a core would make a minute's work look like hours.
_SHARE_TO_ESTIMATE, _SECONDS_TO_ESTIMATE = 0.15, 300


def say(message: str) -> None:
    print(f"{message}\n", end="", flush=True)  # in one write, so that threads' lines stay whole


class Progress:
    """Called with the share of the work done, and any figures worth a line of their own."""

    def __init__(self, name: str, may_stop_early: bool = False) -> None:
        self.name = name
        self.bound = "at most " if may_stop_early else "about "
        self.started = self.last_line = time.monotonic()

    def __call__(self, share: float, figures: dict[str, float] | None = None) -> None:
        now = time.monotonic()
        if share <= 0 or (not figures and now - self.last_line < _SECONDS_BETWEEN_LINES):
            return
        self.last_line = now
        spent, left = now - self.started, ""
        if share >= _SHARE_TO_ESTIMATE or spent >= _SECONDS_TO_ESTIMATE:
            left = f", {self.bound}{tqdm.format_interval(spent * (1 - share) / share)} left"
        details = "".join(
            f", {name} {value:.4g}"
            for name, value in (figures or {}).items()
            if name not in ("score", "batches")
        )
        say(f"{self.name}: {share:.0%}{left}{details}")
