"""How a network's heads, the item priors and a user's repeats add up to one score."""

import numpy as np
import torch
from torch import Tensor, nn

from caserec.histories import UNKNOWN, Histories
from caserec.models.prior import CLICK, HEADS

REPEAT_FEATURES = 6


def repeat_features(histories: Histories) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
    """Linear, so that scoring a catalogue stays one matrix product. It starts as the click head alone."""

    weights: Tensor
    SIZES = (HEADS, HEADS, HEADS, 1, REPEAT_FEATURES)  # dot products, biases, priors, new item, repeats

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weights", self.initial())

    @classmethod
    def initial(cls) -> Tensor:
        weights = torch.zeros(sum(cls.SIZES))
        weights[CLICK : 3 * HEADS : HEADS] = 1
        return weights

    def query(self, queries: Tensor) -> Tensor:
        return (queries * self.weights[:HEADS, None].to(queries.device)).sum(1)

    def offsets(self, bias: Tensor, prior: Tensor, is_new: Tensor) -> Tensor:
        return self.item_terms(bias, prior, is_new) @ self.weights[HEADS:-REPEAT_FEATURES].to(bias.device)

    @staticmethod
    def item_terms(bias: Tensor, prior: Tensor, is_new: Tensor) -> Tensor:
        return torch.cat([bias, prior, is_new[..., None]], dim=-1)

    def add_repeats(
        self, scores: Tensor, request: np.ndarray, item: np.ndarray, features: np.ndarray
    ) -> None:
        scores[request, item] += (torch.from_numpy(features) @ self.weights[-REPEAT_FEATURES:]).to(
            scores.device
        )
