"""How a network's heads, the item priors, repeats and neighbours add up to one score."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from caserec.histories import UNKNOWN, Histories
from caserec.models.prior import CLICK, HEADS

_ITEM_TERMS = slice(HEADS, 3 * HEADS + 1)
REPEAT_TERMS = slice(_ITEM_TERMS.stop, _ITEM_TERMS.stop + 6)
NEIGHBOUR_TERMS = slice(REPEAT_TERMS.stop, REPEAT_TERMS.stop + 2)
TERMS = NEIGHBOUR_TERMS.stop


class PairTerms(Protocol):
    """Terms that are zero for most (history, item) pairs. A pair's cell is history × items + item."""

    def add_to(self, scores: np.ndarray, weights: np.ndarray) -> None:
        """Add the weighted terms to each cell's score."""

    def features(self, cells: np.ndarray) -> np.ndarray:
        """[terms, cells]"""


class Repeats:
    """What a history says of meeting one of its items again."""

    def __init__(self, histories: Histories, items: int) -> None:
        rows, owner = histories.rows()
        known = histories.item[rows] != UNKNOWN
        rows, owner = rows[known], owner[known]
        self.cells, pair = np.unique(owner * items + histories.item[rows], return_inverse=True)
        columns = []
        for happened in (histories.clicked[rows], ~histories.clicked[rows]):
            count = np.bincount(pair[happened], minlength=len(self.cells) + 1)
            recency = np.zeros(len(count))
            np.maximum.at(recency, pair[happened], (histories.end[owner] - rows)[happened] ** -0.5)
            columns += [count > 0, np.log(np.maximum(count, 1)), recency]
        self._features = np.stack(columns, dtype=np.float32)  # the last column is for any other cell

    def add_to(self, scores: np.ndarray, weights: np.ndarray) -> None:
        scores[self.cells] += np.einsum("t,tc", weights, self._features[:, :-1])

    def features(self, cells: np.ndarray) -> np.ndarray:
        place = np.searchsorted(self.cells, cells)
        return self._features.take(np.where(np.append(self.cells, -1)[place] == cells, place, -1), axis=1)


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
