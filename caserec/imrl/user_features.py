"""A file of user features as a few numbers for each user."""

import numpy as np
import torch
from torch.nn import functional

from caserec.config.logs import LogSettings
from caserec.errors import require
from caserec.histories import UNKNOWN, Vocabulary
from caserec.logs import read_users
from caserec.models.content import MAX_DENSE, ContentEncoder

_COMPONENTS = 8


def user_features(path: str, settings: LogSettings, users: Vocabulary) -> np.ndarray:
    """[users, components]: the features' principal components, and zeros for a user who is not listed."""
    table = read_users(path, settings).rename_columns({"user_id": "item_id"})
    codes = users.encode(table["item_id"])
    listed = torch.from_numpy(codes[codes != UNKNOWN]).long()
    require(len(listed), f"No user ID in {path} is in the logs. Check its IDs.")
    encoder = ContentEncoder.fit(table, users)
    tags, dense = (part[listed] for part in encoder.encode(table, users))
    if len(encoder.tags):
        # Random directions keep the overlap between two users' tags, however many tags there are.
        directions = torch.randn(len(encoder.tags) + 1, MAX_DENSE, generator=torch.Generator().manual_seed(0))
        summed = functional.embedding_bag(tags, directions, mode="sum", padding_idx=0)
        dense = torch.cat([dense, functional.normalize(summed)], 1)
    centred = dense - dense.mean(0)
    require(
        (centred.abs() > 1e-4).any(),
        f"Nothing in {path} tells users apart: it needs numbers that vary, or labels that some users share.",
    )
    components = centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -_COMPONENTS:]
    features = torch.zeros(len(users), components.shape[1])
    features[listed] = components / components.square().sum(1).mean().sqrt()
    return features.numpy()
