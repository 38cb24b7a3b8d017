"""Notices a broken feed, by setting the new rows beside the data that the champion was trained on."""

from typing import TYPE_CHECKING

import numpy as np

from caserec.dataset import Dataset
from caserec.histories import UNKNOWN
from caserec.trends import NEVER
from caserec.units import DAY, HOUR

if TYPE_CHECKING:
    from caserec.serving.stored import StoredModel

VOLUME_FACTOR = 4
CLICK_RATE_FACTOR = 2
NEW_ITEM_MARGIN = 0.4  # above the champion's share of impressions on new items
_MIN_ROWS = 200  # for a rate to mean anything
_RECENT_DAYS = 7


def describe_feed(dataset: Dataset) -> dict[str, float]:
    """Stored with each model: the figures of its log's last week, or of all of it where there is no time."""
    histories = dataset.histories
    if histories.time is None:
        return {
            "volume": len(histories.item),
            "click_rate": float(histories.clicked.mean()),
            "new_item_share": 0,
        }
    newest = histories.time.max()
    span = np.clip(newest - dataset.profile["first_time"], HOUR, _RECENT_DAYS * DAY)
    recent, last_day = histories.time >= newest - span, histories.time > newest - DAY
    seen_before = np.bincount(histories.item[~last_day], minlength=len(dataset.items)) > 0
    return {
        "volume": float(recent.sum() / (span / DAY)),
        "click_rate": float(histories.clicked[recent].mean()),
        "new_item_share": float(1 - seen_before[histories.item[last_day]].mean()),
    }


def feed_fault(dataset: Dataset, champion: "StoredModel") -> str | None:
    histories, usual, since = dataset.histories, champion.card["feed"], champion.card["trained_until"]
    if (histories.time is None) != (since is None):
        return f"These logs have {'no ' * (since is not None)}timestamps, unlike the champion's."
    if histories.time is None:
        rows, days, unit = np.arange(len(histories.item)), 1.0, "impressions"
        day = np.zeros(len(rows), np.int64)
    else:
        rows, unit = np.flatnonzero(histories.time > since), "impressions a day"
        day, days = (histories.time[rows] - since) // DAY, (histories.time.max() - since) / DAY
    # Traffic follows the clock, so less than half a day says little about volume.
    if days >= 0.5 and _far(len(rows) / days, usual["volume"], VOLUME_FACTOR):
        return f"The new data has {len(rows) / days:,.0f} {unit}; the champion's had {usual['volume']:,.0f}."
    if len(rows) < _MIN_ROWS:
        return None
    rate = histories.clicked[rows].mean()
    if len(rows) * max(rate, usual["click_rate"]) >= 30 and _far(
        rate, usual["click_rate"], CLICK_RATE_FACTOR
    ):
        return f"The new data has a click rate of {rate:.1%}; the champion's had {usual['click_rate']:.1%}."
    known = champion.run_snapshot().items.encode(dataset.items.ids) != UNKNOWN
    share = _worst_share_of_new_items(histories.item[rows], day, known)
    if share > usual["new_item_share"] + NEW_ITEM_MARGIN:
        return (
            f"{share:.0%} of a day's new impressions are of unknown items; in the champion's data it was "
            f"{usual['new_item_share']:.0%}."
        )
    return None


def _far(value: float, usual: float, factor: float) -> bool:
    return not usual / factor <= value <= usual * factor


def _worst_share_of_new_items(item: np.ndarray, day: np.ndarray, known: np.ndarray) -> float:
    """Day by day, so that the time between retrains does not change what is normal."""
    first_day = np.where(known, -1, NEVER)
    np.minimum.at(first_day, item, day)
    rows, new = np.bincount(day), np.bincount(day, first_day[item] == day)
    return float((new[rows >= _MIN_ROWS] / rows[rows >= _MIN_ROWS]).max(initial=0))
