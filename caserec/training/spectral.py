"""Starts item vectors from a factorisation of who was shown what, which saves about half the epochs."""

import numpy as np
import torch

from caserec.histories import UNKNOWN, Histories, Vocabulary
from caserec.models.neural import NeuralModel

_SCALE = 0.08  # of a typical entry
_MAX_ROWS = 4_000_000
_USER_SHRINK, _ITEM_SHRINK = 10, 20  # impressions; short histories and rare items count for less


@torch.no_grad()
def initialise_items(model: NeuralModel, histories: Histories, items: Vocabulary) -> None:
    rows, user = histories.sample_rows(_MAX_ROWS).rows()
    item, width = model.items.encode(items.ids)[histories.item[rows]], model.architecture.width
    usable = (item != UNKNOWN) & (histories.clicked[rows] | (not model.architecture.clicks_only))
    user, item, weight = user[usable], item[usable], 1.0 + histories.clicked[rows[usable]]
    user_weight, item_weight = np.bincount(user, weight), np.bincount(item, weight, len(model.items))
    if min(len(user_weight), len(item_weight)) <= 2 * width:
        return
    values = weight / np.sqrt((user_weight[user] + _USER_SHRINK) * (item_weight[item] + _ITEM_SHRINK))
    shape = (len(user_weight), len(item_weight))
    matrix = torch.sparse_coo_tensor(
        torch.from_numpy(np.stack([user, item])),
        torch.from_numpy(values).float(),
        shape,
        check_invariants=False,
    )
    _, strengths, directions = torch.svd_lowrank(matrix.coalesce(), width + 16, niter=4)
    # The first direction is popularity, which the prior already has.
    vectors = (directions * strengths**2)[:, 1 : width + 1].numpy() / np.sqrt(item_weight + _ITEM_SHRINK)[
        :, None
    ]
    typical = np.sqrt(np.average(np.square(vectors).mean(1), weights=item_weight))
    model.network.items.table[:-1, :width] = torch.from_numpy(vectors * _SCALE / max(typical, 1e-12))
