"""Asks a recommender about each case, as serving would, and only then looks at the answers."""

from dataclasses import dataclass

import numpy as np

from caserec.evaluation import metrics
from caserec.evaluation.cases import Cases
from caserec.histories import UNKNOWN
from caserec.serving.recommender import Recommender


@dataclass(frozen=True)
class Ranking:
    rank: np.ndarray  # of each case's answer; infinity beyond `depth`
    lists: np.ndarray  # [cases, depth]


def rank_cases(recommender: Recommender, cases: Cases, depth: int = max(metrics.CUTOFFS)) -> Ranking:
    # One more than the depth shows whether a tie reaches past it.
    items = np.full((len(cases), depth + 1), UNKNOWN, np.int32)
    scores = np.full(items.shape, -np.inf, np.float32)
    for which, requests, snapshot in cases.periods():
        lists = recommender.recommend(requests, snapshot, depth + 1)
        length = lists.items.shape[1]
        items[which, :length], scores[which, :length] = lists.items, lists.scores
    rank = metrics.ranks(items, scores, cases.items)
    return Ranking(np.where(rank <= depth, rank, np.inf), items[:, :depth])


def click_evidence(recommender: Recommender, cases: Cases) -> np.ndarray:
    """[cases, sources]: what the recommender knows of each held-out impression's chance of a click."""
    evidence = np.empty((len(cases), len(recommender.calibration.weights)))
    for which, requests, snapshot in cases.periods():
        evidence[which] = recommender.click_evidence(requests, cases.items[which, None], snapshot)[:, 0]
    return evidence


def click_chances(recommender: Recommender, cases: Cases) -> np.ndarray:
    return recommender.calibration.probability(click_evidence(recommender, cases))
