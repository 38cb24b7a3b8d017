"""Rows that look like a log in, rows of recommendations out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from caserec.errors import require
from caserec.histories import UNKNOWN, Histories, Requests
from caserec.serving.recommender import Pairs, Recommender
from caserec.serving.rows import CANDIDATE, EXCLUDE, Columns, RequestRows
from caserec.serving.top_k import LOWEST_SCORE
from caserec.trends import Snapshot

Arrays = dict[str, np.ndarray]
Now = int | np.ndarray | None  # one time, or one for each user; None is the snapshot's

DEFAULT_K = 10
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

    def predict(self, columns: Columns, k: int = DEFAULT_K, now: Now = None) -> Arrays:
        """`user_id, item_id, clicked`, and optionally `timestamp, slate_id, feedback, role`, oldest first.

        Gives `user_id, rank, item_id, score, click_probability`, with users in the order they came.
        """
        require(k >= 1, f"k: must be at least 1, not {k}")
        rows = RequestRows(columns, self.snapshot.items, self.feedback_names)
        untimed = rows.untimed_users()
        if untimed.all() or not untimed.any():
            lists = self._lists(rows, np.ones_like(untimed), k, now, timed=not untimed.any())
        else:
            lists = _by_user(
                self._lists(rows, untimed, k, now, timed=False),
                self._lists(rows, ~untimed, k, now, timed=True),
            )
        return lists | {"user_id": np.array(rows.user_ids, object)[lists["user_id"]]}

    def warm_up(self) -> None:
        """Fill every cache. Weights and a snapshot that do not fit together fail here."""
        slate = self.snapshot.items.ids[:2].to_pylist()
        rows = {"user_id": "warm-up", "clicked": 1, "timestamp": self.snapshot.time, "slate_id": "slate"}
        self.predict({"item_id": slate} | {name: [value] * len(slate) for name, value in rows.items()})

    def requests(self, histories: Histories, now: Now = None) -> Requests:
        if histories.time is None:
            return Requests(histories)
        return Requests(histories, np.full(len(histories), self.snapshot.time if now is None else now))

    @torch.inference_mode()
    def rank(
        self, requests: Requests, k: int, candidates: Pairs | None = None, exclusions: Pairs | None = None
    ) -> dict[str, Any]:
        """The columns of the lists, with each request's number as its `user_id`."""
        lists = self.recommender.recommend(
            requests, self.snapshot, k, candidates, exclusions, with_chances=True
        )
        request, place = np.nonzero(lists.items != UNKNOWN)
        return {
            "user_id": request,
            "rank": place + 1,
            "item_id": self.snapshot.items.ids.take(lists.items[request, place]),
            "score": lists.scores[request, place].astype(np.float64),
            "click_probability": lists.chances[request, place],
        }

    def _lists(self, rows: RequestRows, users: np.ndarray, k: int, now: Now, timed: bool) -> Arrays:
        requests = self.requests(
            rows.histories(users, timed), now[users] if isinstance(now, np.ndarray) else now
        )
        (candidate, asker), (excluded, excluder) = rows.of(users, CANDIDATE), rows.of(users, EXCLUDE)
        candidates = (asker, rows.item[candidate]) if len(candidate) else None
        exclusions = (excluder, rows.item[excluded]) if len(excluded) else None
        lists = self.rank(requests, k, candidates, exclusions)
        lists["item_id"] = lists["item_id"].to_numpy(zero_copy_only=False)
        # A candidate that no log has shown cannot be scored, but the caller did ask for it: it goes last.
        if candidates and (is_stranger := candidates[1] == UNKNOWN).any():
            strangers = np.setdiff1d(
                (asker << 32 | rows.named_item[candidate])[is_stranger],
                excluder << 32 | rows.named_item[excluded],
            )
            item_ids = np.array(rows.item_ids, object)[strangers & 0xFFFFFFFF]
            lists = self._with_strangers(lists, requests, strangers >> 32, item_ids, k)
        return lists | {"user_id": np.flatnonzero(users)[lists["user_id"]]}

    def _with_strangers(
        self, lists: Arrays, requests: Requests, asker: np.ndarray, item_ids: np.ndarray, k: int
    ) -> Arrays:
        listed = np.bincount(lists["user_id"], minlength=len(requests))
        place = listed[asker] + np.arange(len(asker)) - np.searchsorted(asker, asker)
        unknown = np.full((len(requests), 1), UNKNOWN)
        chances = self.recommender.click_probability(requests, unknown, self.snapshot)
        last = {
            "user_id": asker,
            "rank": place + 1,
            "item_id": item_ids,
            "score": np.full(len(asker), LOWEST_SCORE, np.float64),
            "click_probability": chances[asker, 0],
        }
        return _by_user(lists, {name: column[place < k] for name, column in last.items()})


def _by_user(first: Arrays, second: Arrays) -> Arrays:
    joined = {name: np.concatenate([first[name], second[name]]) for name in first}
    order = np.argsort(joined["user_id"], kind="stable")
    return {name: column[order] for name, column in joined.items()}
