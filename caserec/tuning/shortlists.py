"""The best items for each validation click, and what a model knows of them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from caserec.evaluation import metrics
from caserec.evaluation.cases import Cases
from caserec.histories import UNKNOWN
from caserec.models.blend import TERMS
from caserec.models.prior import RESPONSE
from caserec.models.scoring import NeuralReading
from caserec.serving.recommender import SHORTLIST, Recommender, batches
from caserec.threads import stop_if_abandoned


@dataclass(frozen=True)
class Shortlists:
    """Only those that hold their case's answer: no reordering helps the rest."""

    features: Tensor  # [cases, shortlist, features]: the blend's terms come first
    log_share: Tensor  # [cases, shortlist], and minus infinity where a list has run out
    uniform_log_share: Tensor
    answer: Tensor  # [cases]: its place
    users: np.ndarray

    @property
    def terms(self) -> Tensor:
        return self.features[..., :TERMS]

    def ndcg(self, scores: Tensor) -> float:
        rank = (scores >= scores.gather(1, self.answer[:, None])).sum(1)
        return float(metrics.ndcg(rank.numpy(), 10).mean())


def shortlists(recommender: Recommender, cases: Cases, for_reranker: bool) -> Shortlists | None:
    parts, users = [], []
    for which, requests, snapshot in cases.periods():
        for batch in batches(requests, len(snapshot.items)):
            stop_if_abandoned()
            reading, items, log_share = recommender.shortlist(
                requests.select(batch), snapshot, SHORTLIST, as_shares=True
            )
            assert isinstance(reading, NeuralReading)
            found = items == cases.items[which[batch], None]
            shares = torch.from_numpy(log_share)
            uniform = torch.zeros_like(shares)
            if for_reranker:
                features = reading.features(items, shares.nan_to_num(neginf=0).to(reading.model.device))
                if reading.model.trained_heads[RESPONSE]:
                    uniform = reading.uniform_log_share(items).cpu()
            else:
                features = reading.terms(items)
            uniform[items == UNKNOWN], listed = -torch.inf, found.any(1)
            columns = (features.cpu(), shares, uniform, torch.from_numpy(found.argmax(1)))
            parts.append([column[listed] for column in columns])
            users.append(cases.users[which[batch]][listed])
    if not sum(map(len, users)):
        return None
    features, shares, uniform, answer = map(torch.cat, zip(*parts, strict=True))
    return Shortlists(features, shares, uniform, answer, np.concatenate(users))
