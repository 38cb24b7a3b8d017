"""Fits a model's blend on validation clicks, where it shows how far each signal can be trusted."""

import torch
from torch import Tensor

from caserec.evaluation.cases import Cases
from caserec.models.blend import Blend
from caserec.models.neural import NeuralModel
from caserec.serving.recommender import Recommender
from caserec.tuning.optimise import minimise
from caserec.tuning.shortlists import shortlists

_PULL = 10.0  # towards the click head alone, which decides where there are few cases


def fit_blend(model: NeuralModel, recommender: Recommender, cases: Cases) -> None:
    """A softmax regression over each case's shortlist."""
    initial = Blend.initial()
    model.set_blend(initial)
    lists = shortlists(recommender, cases, for_reranker=False)
    if lists is None:
        return
    term = lists.terms - lists.terms[torch.arange(len(lists.answer)), lists.answer][:, None]
    ran_out = lists.log_share.isinf()

    def loss(weights: Tensor) -> Tensor:
        scores = (term @ weights).masked_fill(ran_out, -torch.inf)
        return (scores.logsumexp(1).sum() + _PULL * (weights - initial).square().sum()) / len(term)

    model.set_blend(minimise(loss, initial))
