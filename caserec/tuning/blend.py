"""Fits a model's blend on validation clicks, where it shows how far each signal can be trusted."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from caserec.evaluation.cases import Cases
from caserec.histories import Requests
from caserec.models.blend import Blend
from caserec.models.neural import NeuralModel
from caserec.models.prior import HEADS
from caserec.serving.recommender import Recommender, batches, visible
from caserec.trends import Snapshot
from caserec.tuning.optimise import minimise

_SHORTLIST = 200
_PULL = 10.0  # towards the click head alone, which decides where there are few cases


def fit_blend(model: NeuralModel, recommender: Recommender, cases: Cases) -> None:
    """A softmax regression over each case's shortlist, among the cases whose answer is on it."""
    initial = Blend.initial()
    model.set_blend(initial)
    terms, answers = [], []
    for which, requests, snapshot in cases.periods():
        lists = recommender.recommend(requests, snapshot, _SHORTLIST)
        found = lists.items == cases.items[which, None]
        listed = np.flatnonzero(found.any(1))
        for batch in batches(requests.select(listed), len(snapshot.items)):
            chosen = listed[batch]
            terms.append(
                _terms(model, visible(requests.select(chosen), snapshot.items), lists.items[chosen], snapshot)
            )
            answers.append(torch.from_numpy(np.where(lists.items[chosen] < 0, -1, found[chosen])))
    if not terms:
        return
    term, answer = torch.cat(terms), torch.cat(answers)
    term = term - term[answer == 1][:, None]

    def loss(weights: Tensor) -> Tensor:
        scores = (term @ weights).masked_fill(answer < 0, -torch.inf)
        return (scores.logsumexp(1).sum() + _PULL * (weights - initial).square().sum()) / len(term)

    model.set_blend(minimise(loss, initial))


@torch.no_grad()
def _terms(model: NeuralModel, requests: Requests, items: np.ndarray, snapshot: Snapshot) -> Tensor:
    """[requests, shortlist, terms], in the order of the blend's weights."""
    requests, catalogue = model.readable(requests), model.catalogue(snapshot)
    table, listed = catalogue.table, torch.from_numpy(items)
    products = table.outputs[listed] @ model.queries(requests, table).transpose(1, 2)
    item_terms = Blend.item_terms(table.bias[listed], catalogue.prior[listed], catalogue.is_new[listed])
    terms = torch.cat([products, item_terms], dim=2).cpu()
    terms = functional.pad(terms, (0, len(model.blend.weights) - terms.shape[2]))
    places = np.full((len(items), len(catalogue.is_new)), -1, np.int16)
    np.put_along_axis(places, items, np.arange(items.shape[1]), axis=1)
    for columns, (request, item, features) in catalogue.pair_terms(requests.histories):
        place = places[request, item]
        terms.numpy()[request[place >= 0], place[place >= 0], columns] = features[place >= 0]
    terms[..., : 2 * HEADS] *= torch.tensor(2 * model.trained_heads)
    return terms
