"""How like a user's recent impressions an item is. One query vector cannot hold several separate tastes."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from caserec.histories import UNKNOWN, Histories
from caserec.models.tokenisers import lookup
from caserec.models.windows import read_rows

_RECENT = 48  # impressions
_VIEWS = 4  # of a history: its impressions and its clicks, each evenly and with the latest counting most
_SHARPNESS = 8


@dataclass(frozen=True)
class Recent:
    item: Tensor  # [requests, impressions], newest first
    weight: Tensor  # [requests, impressions, views]

    @classmethod
    def of(cls, histories: Histories, device: torch.device) -> Self:
        age = np.arange(np.clip(histories.lengths.max(), 1, _RECENT))
        rows = histories.end[:, None] - 1 - age
        shown = rows >= histories.start[:, None]
        item, clicked = (
            read_rows(histories.item, rows, shown, UNKNOWN),
            read_rows(histories.clicked, rows, shown),
        )
        shown, clicked = item != UNKNOWN, clicked * (item != UNKNOWN)
        views = [shown, clicked, shown * 0.8**age, clicked * 0.6 ** (clicked.cumsum(1) - 1)]
        weight = np.stack(views, axis=2, dtype=np.float32)
        weight /= weight.sum(1, keepdims=True) + 0.5
        return cls(torch.from_numpy(item).to(device), torch.from_numpy(weight).to(device))

    def by_vectors(self, directions: Tensor, items: Tensor) -> Tensor:
        """[requests, k, features]: the mean cosine, and a soft count of close matches."""
        cosine = lookup(directions, self.item) @ lookup(directions, items).mT
        mean = self.weight.mT @ cosine
        matches = self.weight.mT @ cosine.sub_(1).mul_(_SHARPNESS * math.log2(math.e)).exp2_()
        return torch.cat([mean, matches.add_(1e-4).log_()], dim=1).mT

    def by_tags(self, tags: Tensor, rarity: Tensor, items: Tensor) -> Tensor:
        """[requests, k, features]: how much likelier than chance the item's tags are, in sum and at most."""
        offset = torch.arange(len(items), device=items.device)[:, None, None] * len(rarity)
        seen, listed = lookup(tags, self.item), lookup(tags, items)
        weight = self.weight[:, :, None].expand(*seen.shape, _VIEWS).reshape(-1, _VIEWS)
        shares = weight.new_zeros(len(items) * len(rarity), _VIEWS).index_add_(
            0, (seen + offset).flatten(), weight
        )
        lift = (lookup(shares, listed + offset) * rarity[listed, None]).log1p_()
        return torch.cat([lift.sum(2), lift.amax(2)], dim=2)


def tag_rarity(item_tags: Tensor, tags: int) -> Tensor:
    """One over each tag's share of the items, and 0 for padding."""
    counts = torch.bincount(item_tags.flatten(), minlength=tags + 1)
    return functional.pad(len(item_tags) / counts[1:].clamp(min=1), (1, 0))
