"""Fits a model's reranker on validation clicks, and how far counterfactual exposure may move its lists."""

import numpy as np
import torch
from torch.nn import functional

from caserec.evaluation.cases import Cases
from caserec.models.neural import NeuralModel
from caserec.models.prior import RESPONSE
from caserec.models.reranker import Reranker, mix_exposures
from caserec.serving.recommender import Recommender
from caserec.tuning.shortlists import Shortlists, shortlists

MIN_CASES = 300  # with their answer on the shortlist
_EPOCHS, _MIN_STEPS, _BATCH, _LEARNING_RATE = 4, 60, 128, 0.007
_CHECKING_USERS = 5  # one in this many
_STRENGTHS = (0.0, 0.25, 0.5, 0.75, 1.0)
_SHARES = (0.9, 0.8, 0.65, 0.5, 0.3, 0.1)


def fit_reranker(
    model: NeuralModel, recommender: Recommender, cases: Cases, seed: int, allowed_loss: float | None = None
) -> None:
    """With `allowed_loss`, it also gets the largest counterfactual share that costs no more NDCG@10."""
    lists = shortlists(recommender, cases, for_reranker=True)
    if lists is None or len(lists.answer) < MIN_CASES:
        return
    reranker, scores = _fitted(lists, seed)
    model.set_reranker(reranker)
    if allowed_loss is not None and model.trained_heads[RESPONSE]:
        enough = (1 - allowed_loss) * lists.ndcg(scores)
        affordable = (
            s for s in _SHARES if lists.ndcg(mix_exposures(scores, lists.uniform_log_share, s)) >= enough
        )
        reranker.counterfactual_share.fill_(next(affordable, 0.0))


def _fitted(lists: Shortlists, seed: int) -> tuple[Reranker, torch.Tensor]:
    """The reranker and its scores. Users left out of the fit decide how much of its correction stays."""
    generator = torch.Generator().manual_seed(seed)
    reranker = Reranker(lists.features.shape[2], generator)
    spread, reranker.mean = torch.std_mean(lists.features[::3][lists.log_share[::3].isfinite()], 0)
    reranker.scale = (spread > 1e-5) / (spread + 0.01)
    features = reranker.standardised(lists.features)
    checks = torch.from_numpy(np.unique(lists.users, return_inverse=True)[1] % _CHECKING_USERS == 1)
    fitting = (~checks).nonzero()[:, 0]
    steps = max(_EPOCHS * len(fitting) // _BATCH, _MIN_STEPS)
    optimiser = torch.optim.AdamW(reranker.parameters(), _LEARNING_RATE, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
    for batch in fitting[torch.randint(len(fitting), (steps, _BATCH), generator=generator)]:
        optimiser.zero_grad()
        scores = lists.log_share[batch] + reranker(features[batch])
        functional.cross_entropy(scores, lists.answer[batch]).backward()
        optimiser.step()
        schedule.step()
    correction = reranker.requires_grad_(False)(features)

    def misfit(strength: float) -> float:
        scores = lists.log_share[checks] + strength * correction[checks]
        return float(functional.cross_entropy(scores, lists.answer[checks], reduction="sum"))

    strength = min(_STRENGTHS, key=misfit)
    reranker.first.weight[-1] *= strength
    reranker.first.bias[-1] *= strength
    reranker.second.weight *= strength
    return reranker, lists.log_share + strength * correction
