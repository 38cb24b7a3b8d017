"""How a network's heads, the item priors, repeats and neighbours add up to one score."""

import numpy as np
import torch
from torch import Tensor, nn

from caserec.histories import UNKNOWN, Histories
from caserec.models.neighbours import PairFeatures
from caserec.models.prior import CLICK, HEADS

_ITEM_TERMS = slice(HEADS, 3 * HEADS + 1)
REPEAT_TERMS = slice(_ITEM_TERMS.stop, _ITEM_TERMS.stop + 6)
NEIGHBOUR_TERMS = slice(REPEAT_TERMS.stop, REPEAT_TERMS.stop + 2)
TERMS = NEIGHBOUR_TERMS.stop


def repeat_features(histories: Histories) -> PairFeatures:
    """For each distinct (history, item): the two, and what the history says of meeting the item again."""
    rows, owner = histories.rows()
    known = histories.item[rows] != UNKNOWN
    rows, owner = rows[known], owner[known]
    pairs, pair = np.unique(owner << 32 | histories.item[rows], return_inverse=True)
    columns = []
    for happened in (histories.clicked[rows], ~histories.clicked[rows]):
        count = np.bincount(pair[happened], minlength=len(pairs))
        recency = np.zeros(len(pairs))
        np.maximum.at(recency, pair[happened], (histories.end[owner] - rows)[happened] ** -0.5)
        columns += [count > 0, np.log(np.maximum(count, 1)), recency]
    return pairs >> 32, pairs & 0xFFFFFFFF, np.stack(columns, axis=1).astype(np.float32)


class Blend(nn.Module):
    """Linear, so that scoring a catalogue stays one matrix product.

    Its terms are each head's dot product, bias and prior, whether the item is new, repeats and neighbours.
    """

    weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weights", self.initial())

    @staticmethod
    def initial() -> Tensor:
        weights = torch.zeros(TERMS)
        weights[CLICK : 3 * HEADS : HEADS] = 1
        weights[NEIGHBOUR_TERMS] = 0.5
        return weights

    def query(self, queries: Tensor) -> Tensor:
        return (queries * self.weights[:HEADS, None].to(queries.device)).sum(1)

    def offsets(self, bias: Tensor, prior: Tensor, is_new: Tensor) -> Tensor:
        return self.item_terms(bias, prior, is_new) @ self.weights[_ITEM_TERMS].to(bias.device)

    @staticmethod
    def item_terms(bias: Tensor, prior: Tensor, is_new: Tensor) -> Tensor:
        return torch.cat([bias, prior, is_new[..., None]], dim=-1)

    def add_pairs(self, scores: Tensor, terms: slice, pairs: PairFeatures) -> None:
        request, item, features = pairs
        scores[request, item] += (torch.from_numpy(features) @ self.weights[terms]).to(scores.device)
