"""The next snapshot, from logs that may repeat any of the rows that earlier ones counted."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from caserec.dataset import Dataset
from caserec.histories import Vocabulary
from caserec.trends import Events, Snapshot, Timeline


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
    timeline = Timeline(histories, ~dataset.random, Snapshot.empty(items))
    latest = latest.widened(items)
    starts = chain([timeline.origin], (old.widened(items) for old in earlier if _leads_to(old.items, items)))
    start = next((old for old in starts if _holds_all_between(timeline, old, latest)), latest)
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


def _holds_all_between(timeline: Timeline, old: Snapshot, latest: Snapshot) -> bool:
    """By each item's counts, since a first row says nothing of a file missing from the middle."""

    def holds(events: Events, before: np.ndarray, after: np.ndarray) -> bool:
        found = np.bincount(events.between(old.time, latest.time).item, minlength=len(latest.items))
        return bool((before[-1] + found >= after[-1]).all())

    return holds(timeline.impressions, old.impressions, latest.impressions) and holds(
        timeline.clicks, old.clicks, latest.clicks
    )
