"""Item features as tensors: tag codes, and standardised numbers and vectors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch.nn import functional

from caserec.errors import require
from caserec.histories import UNKNOWN, Vocabulary

MAX_TAGS = 16  # for one item
MAX_DENSE = 64  # wider inputs keep their principal components
MIN_ITEMS_PER_TAG = 3  # a rarer tag only repeats the item's ID


@dataclass(frozen=True)
class ContentEncoder:
    tags: Vocabulary
    mean: Tensor  # [inputs]
    projection: Tensor  # [inputs, dense]

    @classmethod
    def blind(cls) -> Self:
        return cls(Vocabulary([]), torch.zeros(0), torch.zeros(0, 0))

    @classmethod
    def fit(cls, features: pa.Table, items: Vocabulary) -> Self:
        features = features.filter(items.encode(features["item_id"]) != UNKNOWN)
        require(len(features), "No item_id in the items file is in the training logs. Check its IDs.")
        counts = pc.value_counts(pc.list_flatten(features["tags"]))
        tags = counts.field("values").filter(pc.greater_equal(counts.field("counts"), MIN_ITEMS_PER_TAG))
        dense = _dense_inputs(features)
        mean = dense.nanmean(0).nan_to_num()
        centred = (dense - mean).nan_to_num()
        projection = torch.diag(1 / centred.square().mean(0).sqrt().clamp(min=1e-6) * centred.any(0))
        if len(mean) > MAX_DENSE:
            standard = centred @ projection
            projection = projection @ torch.linalg.eigh(standard.T @ standard).eigenvectors[:, -MAX_DENSE:]
        projection = projection / (centred @ projection).square().sum(1).mean().sqrt().clamp(min=1e-6)
        return cls(Vocabulary(tags.sort()), mean, projection.contiguous())

    def _inputs(self, features: pa.Table) -> Tensor:
        inputs = _dense_inputs(features)
        if len(pc.list_flatten(features["vector"])):
            return inputs
        # None of these items has a vector, so nothing shows how long one is.
        return functional.pad(inputs, (0, max(len(self.mean) - inputs.shape[1], 0)), value=torch.nan)

    def can_read(self, features: pa.Table | None) -> bool:
        return features is None or not len(self.mean) or self._inputs(features).shape[1] == len(self.mean)

    def encode(self, features: pa.Table | None, items: Vocabulary) -> tuple[Tensor, Tensor]:
        """Tag codes, from 1 and padded with 0, and dense values. An item without features has zeros."""
        tags = torch.zeros(len(items), MAX_TAGS if len(self.tags) else 0, dtype=torch.int32)
        dense = torch.zeros(len(items), self.projection.shape[1])
        if features is None:
            return tags, dense
        codes = items.encode(features["item_id"])
        features, codes = features.filter(codes != UNKNOWN), codes[codes != UNKNOWN]
        tag = self.tags.encode(pc.list_flatten(features["tags"]))
        owner = pc.list_parent_indices(features["tags"]).to_numpy()[tag != UNKNOWN]
        slot = np.arange(len(owner)) - np.searchsorted(owner, owner)
        fits = slot < MAX_TAGS
        tags.numpy()[codes[owner[fits]], slot[fits]] = tag[tag != UNKNOWN][fits] + 1
        if len(self.mean) and len(features):
            inputs = self._inputs(features)
            require(
                inputs.shape[1] == len(self.mean),
                f"The items have {inputs.shape[1]} numbers each, but the model was trained with "
                f"{len(self.mean)}. Give the same columns, or retrain.",
            )
            dense[codes] = (inputs - self.mean).nan_to_num() @ self.projection
        return tags, dense


def _dense_inputs(features: pa.Table) -> Tensor:
    numbers, vectors = (_matrix(features[name]) for name in ("numbers", "vector"))
    # Prices, durations and counts are long-tailed.
    return torch.cat([numbers.sign() * numbers.abs().log1p(), vectors], dim=1)


def _matrix(lists: pa.ChunkedArray) -> Tensor:
    """Lists of one length as rows; an empty list is a row of NaN."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    matrix = np.full((len(lengths), lengths.max(initial=0)), np.nan, np.float32)
    matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = pc.list_flatten(lists).to_numpy()
    return torch.from_numpy(np.where(np.isfinite(matrix), matrix, np.float32("nan")))
