"""Rows that look like a log in, rows of recommendations out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from caserec.errors import require
from caserec.histories import UNKNOWN, Histories, Requests
from caserec.serving.recommender import Pairs, Recommender
from caserec.serving.rows import CANDIDATE, EXCLUDE, RequestRows
from caserec.trends import Snapshot

Now = int | np.ndarray | None  # one time, or one for each user; None is the snapshot's

DEFAULT_K = 10
_LOWEST_SCORE = np.finfo(np.float32).min
LIST_SCHEMA = pa.schema(
    [
        ("user_id", pa.string()),
        ("rank", pa.int64()),
        ("item_id", pa.string()),
        ("score", pa.float64()),
        ("click_probability", pa.float64()),
    ]
)


@dataclass(frozen=True)
class Predictor:
    recommender: Recommender
    snapshot: Snapshot
    feedback_names: Sequence[str]

    def predict(self, table: pa.Table, k: int = DEFAULT_K, now: Now = None) -> pa.Table:
        """`user_id, item_id, clicked`, and optionally `timestamp, slate_id, feedback, role`, oldest first.

        Gives `user_id, rank, item_id, score, click_probability`, with users in the order they came.
        """
        require(k >= 1, f"k: must be at least 1, not {k}")
        rows = RequestRows(table, self.snapshot.items, self.feedback_names)
        untimed = rows.untimed_users()
        if untimed.all() or not untimed.any():
            lists = self._lists(rows, np.ones_like(untimed), k, now, timed=not untimed.any())
        else:
            lists = pa.concat_tables(
                [
                    self._lists(rows, untimed, k, now, timed=False),
                    self._lists(rows, ~untimed, k, now, timed=True),
                ]
            )
            lists = lists.sort_by("user_id")
        return lists.set_column(0, "user_id", rows.user_ids.take(lists["user_id"]))

    def warm_up(self) -> None:
        """Fill every cache. Weights and a snapshot that do not fit together fail here."""
        item = self.snapshot.items.ids[:1]
        self.predict(pa.table({"user_id": ["warm-up"], "item_id": item, "clicked": [1]}))

    def requests(self, histories: Histories, now: Now = None) -> Requests:
        if histories.time is None:
            return Requests(histories)
        return Requests(histories, np.full(len(histories), self.snapshot.time if now is None else now))

    def rank(
        self, requests: Requests, k: int, candidates: Pairs | None = None, exclusions: Pairs | None = None
    ) -> dict[str, Any]:
        """The columns of the lists, with each request's number as its `user_id`."""
        lists = self.recommender.recommend(requests, self.snapshot, k, candidates, exclusions)
        chances = self.recommender.click_probability(requests, lists.items, self.snapshot)
        request, place = np.nonzero(lists.items != UNKNOWN)
        return {
            "user_id": request,
            "rank": place + 1,
            "item_id": self.snapshot.items.ids.take(lists.items[request, place]),
            "score": lists.scores[request, place].astype(np.float64),
            "click_probability": chances[request, place],
        }

    def _lists(self, rows: RequestRows, users: np.ndarray, k: int, now: Now, timed: bool) -> pa.Table:
        requests = self.requests(
            rows.histories(users, timed), now[users] if isinstance(now, np.ndarray) else now
        )
        (candidate, asker), (excluded, excluder) = rows.of(users, CANDIDATE), rows.of(users, EXCLUDE)
        ranked = self.rank(requests, k, (asker, rows.item[candidate]), (excluder, rows.item[excluded]))
        user_numbers = np.flatnonzero(users)
        table = pa.table(ranked | {"user_id": user_numbers[ranked["user_id"]]})
        # A candidate that no log has shown cannot be scored, but the caller did ask for it: it goes last.
        strangers = np.setdiff1d(
            (asker << 32 | rows.named_item[candidate])[rows.item[candidate] == UNKNOWN],
            excluder << 32 | rows.named_item[excluded],
        )
        if not len(strangers):
            return table
        asker, unknown = strangers >> 32, np.full((len(requests), 1), UNKNOWN)
        listed = np.bincount(ranked["user_id"], minlength=len(requests))
        place = listed[asker] + np.arange(len(asker)) - np.searchsorted(asker, asker)
        last = {
            "user_id": user_numbers[asker],
            "rank": place + 1,
            "item_id": rows.item_ids.take(strangers & 0xFFFFFFFF),
            "score": np.full(len(asker), _LOWEST_SCORE, np.float64),
            "click_probability": self.recommender.click_probability(requests, unknown, self.snapshot)[
                asker, 0
            ],
        }
        return pa.concat_tables([table, pa.table(last).filter(place < k)]).sort_by("user_id")
