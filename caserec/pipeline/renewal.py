"""Does for inherited weights what only a training from scratch would otherwise do.

Without it, each warm start falls further behind: the blend, the reranker and the factorisation that item
vectors start from would all stay as they were at the head of the chain.
"""

from dataclasses import replace

import numpy as np
import torch

from caserec.dataset import TRAIN, VALIDATION, Dataset
from caserec.histories import UNKNOWN
from caserec.models.neural import NeuralModel
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.fitting import Fitted, blended
from caserec.training.spectral import initialise_items

MIN_CLICKS = 1000  # a fit on fewer would lose more to noise than the inherited one does to age
_REPLAYED = 2  # older rows for each new one


def refitted(experiment: Experiment, fitted: Fitted) -> Fitted:
    """With a blend and reranker from the validation and test clicks, which the network must not have seen.

    On rows that it was trained on, they would learn to trust what it has memorised.
    """
    dataset = experiment.dataset
    unseen = replace(experiment, dataset=replace(dataset, split=np.minimum(dataset.split, VALIDATION)))
    if len(unseen.validation) < MIN_CLICKS:
        return fitted
    renewed, inherited = fitted.copy(fitted.name), fitted.network.reranker
    renewed.network.reranker = None
    reranker = blended(unseen, renewed).network.reranker
    if inherited is None:
        return renewed
    if reranker is None:
        return fitted  # the inherited reranker corrects the inherited blend, and no other
    reranker.counterfactual_share.copy_(inherited.counterfactual_share)
    return renewed


def with_replayed_rows(dataset: Dataset) -> np.ndarray:
    """The validation and test rows, and the whole histories of some users, who differ from run to run."""
    new, lengths = dataset.split != TRAIN, dataset.histories.lengths
    draws = np.random.default_rng(len(new)).random(len(lengths))
    return new | np.repeat(draws * np.count_nonzero(~new) < _REPLAYED * np.count_nonzero(new), lengths)


@torch.no_grad()
def refactorise_items(model: NeuralModel, dataset: Dataset, rows: np.ndarray, seed: int) -> None:
    """Move item vectors towards a factorisation of today's log, before training on the marked rows.

    Each moves by the share of its impressions that are marked: what it loses, that training can restore.
    """
    vectors = model.network.items.table[:-1, : model.architecture.width]
    learned = vectors.clone()
    torch.manual_seed(seed)
    initialise_items(model, dataset.histories, dataset.items)
    # A factorisation's axes are arbitrary, so it is turned onto those that the network knows.
    left, _, right = torch.linalg.svd(vectors.T @ learned)
    item = model.items.encode(dataset.items.ids)[dataset.histories.item]
    known = item != UNKNOWN
    marked, shown = (np.bincount(item[which], minlength=len(vectors)) for which in (known & rows, known))
    share = learned.new_tensor(marked / np.maximum(shown, 1))
    vectors.copy_(learned.lerp(vectors @ left @ right, share[:, None]))
