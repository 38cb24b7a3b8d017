"""Every figure of a comparison, as plain data for MLflow, the report and the closing summary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from caserec.evaluation import metrics
from caserec.evaluation.cases import Cases
from caserec.evaluation.intervals import Bootstrap, Estimate
from caserec.evaluation.ranking import Ranking
from caserec.histories import UNKNOWN
from caserec.units import HOUR

Figures = dict[str, Estimate]
# User IDs, times and [cases, k] item IDs in; the true chance of a click on each out.
Truth = Callable[[Sequence[str], np.ndarray, np.ndarray], np.ndarray]

_HISTORY_EDGES = (0, 1, 10, 30, 100, np.inf)
_HISTORY_LABELS = ("0", "1–9", "10–29", "30–99", "100+")
_AGE_EDGES = (-np.inf, 0, 6, 24, 7 * 24, np.inf)
_AGE_LABELS = ("not yet seen", "under 6 hours", "6–24 hours", "1–7 days", "older")
_SAMPLE_CASES, _SAMPLE_LENGTH = 4, 10


@dataclass(frozen=True)
class Scorecard:
    cases: Cases

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.cases.users)

    @cached_property
    def _item_ages_and_catalogue(self) -> tuple[np.ndarray, int]:
        """Hours since each answer was first shown, as its snapshot knew it; and the last catalogue's size."""
        hours, catalogue = np.empty(len(self.cases)), 0
        for which, _, snapshot in self.cases.periods():
            items = self.cases.items[which]
            age = (snapshot.time - np.minimum(snapshot.first_seen[items], snapshot.time)) / HOUR
            hours[which], catalogue = np.where(snapshot.known[items], age, -1), snapshot.catalogue_size
        return hours, catalogue

    def description(self) -> dict[str, float]:
        trained = self.cases.replay.end_of_training.known
        return {
            "cases": len(self.cases),
            "users": len(np.unique(self.cases.users)),
            "share_unseen_in_training": float(1 - trained[self.cases.items].mean()),
            "share_unknowable": float((self._item_ages_and_catalogue[0] < 0).mean()),
        }

    def accuracy(self, ranking: Ranking) -> Figures:
        return {
            f"{metric.__name__}_at_{k}": self.bootstrap.mean(metric(ranking.rank, k))
            for metric in (metrics.recall, metrics.ndcg)
            for k in metrics.CUTOFFS
        }

    def breadth(self, ranking: Ranking) -> Figures:
        """Coverage, and how much of the top ten is the most shown hundredth of the catalogue."""
        catalogue = self._item_ages_and_catalogue[1]
        shown = self.cases.replay.end_of_training.impressions[-1]
        is_head = np.zeros(len(shown) + 1, bool)
        is_head[np.argsort(-shown, kind="stable")[: max(np.count_nonzero(shown) // 100, 1)]] = True
        return {
            **{
                f"coverage_at_{k}": self.bootstrap.coverage(ranking.lists[:, :k], catalogue)
                for k in metrics.CUTOFFS
            },
            "head_share_at_10": self.bootstrap.mean(is_head[ranking.lists[:, :10]].mean(1)),
        }

    def lead(self, rank: np.ndarray, other_rank: np.ndarray) -> Estimate:
        """The paired difference in NDCG@10."""
        return self.bootstrap.mean(metrics.ndcg(rank, 10) - metrics.ndcg(other_rank, 10))

    def true_rewards(self, ranking: Ranking, truth: Truth) -> np.ndarray:
        dataset, now = self.cases.replay.dataset, self.cases.requests.now
        assert now is not None
        users = dataset.users.decode(self.cases.users).tolist()
        return truth(users, now, dataset.items.decode(ranking.lists[:, :10])).mean(1)

    def slices(self, ranking: Ranking) -> dict[str, dict[str, Any]]:
        """NDCG@10 by history length and, where there is time, by the clicked item's age."""
        ways: dict[str, tuple[np.ndarray, Sequence[float], Sequence[str]]] = {
            "history_length": (self.cases.requests.histories.lengths, _HISTORY_EDGES, _HISTORY_LABELS)
        }
        if self.cases.requests.now is not None:
            ways["item_age"] = (self._item_ages_and_catalogue[0], _AGE_EDGES, _AGE_LABELS)
        gain = metrics.ndcg(ranking.rank, 10)
        return {
            way: {
                label: {"cases": int(among.sum()), **self.bootstrap.mean(gain, among)}
                for label, (low, high) in zip(labels, pairwise(edges), strict=True)
                if (among := (values >= low) & (values < high)).any()
            }
            for way, (values, edges, labels) in ways.items()
        }

    def samples(self, rankings: dict[str, Ranking]) -> list[dict[str, Any]]:
        """A few cases, evenly spaced so that none is picked for looking good."""
        dataset, histories = self.cases.replay.dataset, self.cases.requests.histories.last(_SAMPLE_LENGTH)
        samples = []
        for case in np.unique(np.linspace(0, len(self.cases) - 1, _SAMPLE_CASES).astype(int)):
            rows = slice(histories.start[case], histories.end[case])
            lists = {name: ranking.lists[case, :_SAMPLE_LENGTH] for name, ranking in rankings.items()}
            samples.append(
                {
                    "user_id": dataset.users.ids[self.cases.users[case]].as_py(),
                    "history": dataset.items.decode(histories.item[rows]).tolist(),
                    "history_clicked": histories.clicked[rows].tolist(),
                    "answer": dataset.items.ids[self.cases.items[case]].as_py(),
                    "lists": {
                        name: dataset.items.decode(items[items != UNKNOWN]).tolist()
                        for name, items in lists.items()
                    },
                }
            )
        return samples

    def click_prediction(self, chance: np.ndarray) -> dict[str, Any]:
        """For cases that are impressions, clicked or not."""
        clicked = self.cases.clicked
        figures = {
            "auc": self.bootstrap.statistic(metrics.auc(chance, clicked)),
            "log_loss": self.bootstrap.mean(metrics.log_loss(chance, clicked)),
            "calibration_error": self.bootstrap.statistic(metrics.calibration_error(chance, clicked)),
        }
        return {"figures": figures, "reliability": metrics.reliability(chance, clicked).tolist()}
