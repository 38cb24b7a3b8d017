"""Ranking among randomly exposed items, which no earlier recommender chose."""

from dataclasses import dataclass

import numpy as np

from caserec.evaluation import metrics
from caserec.evaluation.cases import Cases
from caserec.histories import UNKNOWN
from caserec.serving.recommender import Recommender
from caserec.units import DAY

GROUP_SIZE = 20


@dataclass(frozen=True)
class RandomGroups:
    """Up to 20 of a user's random impressions of one day, ranked from the history before the first."""

    first: Cases
    items: np.ndarray  # [groups, GROUP_SIZE]
    clicked: np.ndarray
    skipped: np.ndarray

    @classmethod
    def of(cls, impressions: Cases) -> "RandomGroups":
        """Only groups with both a click and a skip have an order to get right."""
        now = impressions.requests.now
        day = np.zeros(len(impressions), np.int64) if now is None else now // DAY
        opens_day = (np.diff(impressions.users, prepend=-1) != 0) | (np.diff(day, prepend=-1) != 0)
        index = np.arange(len(impressions))
        member = (index - np.maximum.accumulate(index * opens_day)) % GROUP_SIZE
        group = np.cumsum(member == 0) - 1
        items = np.full((np.count_nonzero(member == 0), GROUP_SIZE), UNKNOWN)
        clicked = np.zeros(items.shape, bool)
        items[group, member], clicked[group, member] = impressions.items, impressions.clicked
        skipped = (items != UNKNOWN) & ~clicked
        mixed = clicked.any(1) & skipped.any(1)
        return cls(
            impressions.select(index[member == 0][mixed]), items[mixed], clicked[mixed], skipped[mixed]
        )

    def __len__(self) -> int:
        return len(self.items)

    def judge(self, recommender: Recommender) -> dict[str, np.ndarray]:
        scores = np.empty(self.items.shape, np.float32)
        for which, requests, snapshot in self.first.periods():
            items = self.items[which]
            candidates = (np.nonzero(items != UNKNOWN)[0], items[items != UNKNOWN])
            lists = recommender.recommend(requests, snapshot, GROUP_SIZE, candidates)
            scores[which] = np.where(
                items[..., None] == lists.items[:, None], lists.scores[:, None], -np.inf
            ).max(2)
        return {
            "auc": metrics.group_auc(scores, self.clicked, self.skipped),
            "ndcg": metrics.group_ndcg(scores, self.clicked, self.skipped),
        }
