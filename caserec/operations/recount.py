"""The next snapshot, from logs that may repeat any of the rows that earlier ones counted."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from caserec.dataset import Dataset
from caserec.histories import Histories, Vocabulary
from caserec.trends import Snapshot, Timeline


@dataclass(frozen=True)
class Recount:
    snapshot: Snapshot  # without features
    impressions: int  # more than the latest snapshot had
    clicks: int
    items: int
    passed_over: int  # impressions from before the snapshot that it was built on


def recount(dataset: Dataset, earlier: Iterable[Snapshot], latest: Snapshot) -> Recount:
    """Build on the oldest snapshot since which the logs hold all that has been counted.

    Only rows from after that snapshot are added, so none counts twice, and the further back it lies,
    the more late rows are found. A whole history needs none: it is counted from nothing, as in evaluation.
    """
    items = latest.items.extended(dataset.items)
    histories = replace(dataset.histories, item=items.encode(dataset.items.ids)[dataset.histories.item])
    logged = ~dataset.random
    timeline = Timeline(histories, logged, Snapshot.empty(items))
    latest = latest.widened(items)
    starts = chain([timeline.origin], (old.widened(items) for old in earlier if _leads_to(old.items, items)))
    start = next((old for old in starts if _holds_all_between(histories, logged, old, latest)), latest)
    # Even if only late rows are new, the time moves on: it is the snapshot's name.
    newest = [int(events.time[-1]) for events in (timeline.impressions, timeline.clicks) if len(events.time)]
    snapshot = replace(timeline.advance(start, max([latest.time, *newest]) + 1), features=None)
    return Recount(
        snapshot,
        impressions=round(snapshot.impressions[-1].sum() - latest.impressions[-1].sum()),
        clicks=round(snapshot.clicks[-1].sum() - latest.clicks[-1].sum()),
        items=int(snapshot.known.sum() - latest.known.sum()),
        passed_over=int(np.searchsorted(timeline.impressions.time, start.time)),
    )


def _leads_to(old: Vocabulary, new: Vocabulary) -> bool:
    """Not so if two refreshes ran at once and numbered different new items."""
    return bool(new.ids[: len(old)].equals(old.ids))


def _holds_all_between(histories: Histories, logged: np.ndarray, old: Snapshot, latest: Snapshot) -> bool:
    """By each item's counts, since a first row says nothing of a file missing from the middle."""
    assert histories.time is not None
    # A click takes the time of its last feedback, so one that was counted may since have moved past `latest`.
    click_time = histories.time if histories.feedback_time is None else histories.feedback_time
    shown = logged & (histories.time < latest.time)
    return all(
        (before[-1] + np.bincount(histories.item[rows], minlength=len(latest.items)) >= after[-1]).all()
        for rows, before, after in (
            (shown & (histories.time >= old.time), old.impressions, latest.impressions),
            (shown & histories.clicked & (click_time >= old.time), old.clicks, latest.clicks),
        )
    )
