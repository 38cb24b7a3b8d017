"""Rows that look like a log in, rows of recommendations out."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from caserec.errors import CaserecError, require
from caserec.histories import UNKNOWN, Requests
from caserec.serving.recommender import Recommender
from caserec.serving.rows import CANDIDATE, EXCLUDE, RequestRows
from caserec.trends import Snapshot

DEFAULT_K = 10
_LOWEST_SCORE = np.finfo(np.float32).min
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def parse_time(text: str) -> int:
    """ISO text as microseconds. With no zone it is UTC."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise CaserecError(f"now: {text!r} is not an ISO time such as 2025-03-01T12:00:00") from None
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


@dataclass(frozen=True)
class Predictor:
    recommender: Recommender
    snapshot: Snapshot
    feedback_names: Sequence[str]

    def predict(self, table: pa.Table, k: int = DEFAULT_K, now: int | None = None) -> pa.Table:
        """`user_id, item_id, clicked`, and optionally `timestamp, slate_id, feedback, role`, oldest first.

        Gives `user_id, rank, item_id, score, click_probability`, with users in the order they came.
        """
        require(k >= 1, f"k: must be at least 1, not {k}")
        rows = RequestRows(table, self.snapshot.items, self.feedback_names)
        untimed, now = rows.untimed_users(), self.snapshot.time if now is None else now
        if untimed.all() or not untimed.any():
            lists = self._lists(rows, np.ones_like(untimed), k, None if untimed.any() else now)
        else:
            lists = pa.concat_tables(
                [self._lists(rows, untimed, k, None), self._lists(rows, ~untimed, k, now)]
            )
            lists = lists.sort_by("user_id")
        return lists.set_column(0, "user_id", rows.user_ids.take(lists["user_id"]))

    def _lists(self, rows: RequestRows, users: np.ndarray, k: int, now: int | None) -> pa.Table:
        histories = rows.histories(users, timed=now is not None)
        requests = Requests(histories, None if now is None else np.full(len(histories), now))
        (candidate, asker), (excluded, excluder) = rows.of(users, CANDIDATE), rows.of(users, EXCLUDE)
        lists = self.recommender.recommend(
            requests, self.snapshot, k, (asker, rows.item[candidate]), (excluder, rows.item[excluded])
        )
        request, place = np.nonzero(lists.items != UNKNOWN)
        item, score = lists.items[request, place], lists.scores[request, place]
        item_ids = self.snapshot.items.ids.take(item)
        chances = self.recommender.click_probability(requests, lists.items, self.snapshot)[request, place]
        # A candidate that no log has shown cannot be scored, but the caller did ask for it: it goes last.
        strangers = np.setdiff1d(
            (asker << 32 | rows.named_item[candidate])[rows.item[candidate] == UNKNOWN],
            excluder << 32 | rows.named_item[excluded],
        )
        if len(strangers):
            asker, unknown = strangers >> 32, np.full((len(requests), 1), UNKNOWN)
            listed = np.bincount(request, minlength=len(requests))
            request = np.append(request, asker)
            place = np.append(place, listed[asker] + np.arange(len(asker)) - np.searchsorted(asker, asker))
            item_ids = pa.concat_arrays([item_ids, rows.item_ids.take(strangers & 0xFFFFFFFF)])
            score = np.append(score, np.full(len(asker), _LOWEST_SCORE))
            chances = np.append(
                chances, self.recommender.click_probability(requests, unknown, self.snapshot)[asker]
            )
        table = pa.table(
            {
                "user_id": np.flatnonzero(users)[request],
                "rank": place + 1,
                "item_id": item_ids,
                "score": score.astype(np.float64),
                "click_probability": chances,
            }
        )
        return table.filter(place < k).sort_by("user_id") if len(strangers) else table
