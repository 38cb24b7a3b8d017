"""A network with its vocabulary: the CaseRec recommender, the user simulator and SASRec."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional

from caserec.config.learning import Architecture
from caserec.histories import UNKNOWN, Histories, Requests, Vocabulary
from caserec.models.base import Model, ModelState
from caserec.models.baselines.networks import NETWORKS
from caserec.models.blend import Blend
from caserec.models.catalogue import Catalogue, Descriptions
from caserec.models.content import ContentEncoder
from caserec.models.likeness import tag_rarity
from caserec.models.neighbours import Neighbours
from caserec.models.network import ItemTable, Moments
from caserec.models.prior import HEADS, TrendPrior, count_prior, item_prior
from caserec.models.reranker import Reranker
from caserec.models.scoring import NeuralReading
from caserec.models.windows import Windows, continued, gap_buckets, latest_windows
from caserec.trends import Snapshot


class NeuralModel(nn.Module, Model):
    kind = "neural"
    item_tags: Tensor
    item_dense: Tensor

    def __init__(
        self,
        architecture: Architecture,
        rewards: Sequence[float],
        items: Vocabulary,
        content: ContentEncoder,
        trend: TrendPrior | None,
    ) -> None:
        super().__init__()
        self.architecture = Architecture(
            **{f.name: getattr(architecture, f.name) for f in fields(Architecture)}
        )
        self.rewards = list(rewards)
        self.items = items
        self.content = content
        self.network = NETWORKS[architecture.network](
            architecture, rewards, len(items), len(content.tags), content.projection.shape[1]
        )
        self.blend = Blend()
        self.reranker: Reranker | None = None
        self.neighbours = Neighbours.none(len(items))
        self.trained_heads = [False] * HEADS
        self.trend = trend
        self._set_item_features(None)
        self._catalogue: Catalogue | None = None

    @classmethod
    def untrained(
        cls, architecture: Architecture, rewards: Sequence[float], seen: Snapshot, trend: TrendPrior | None
    ) -> Self:
        """A model of the items in `seen`, the snapshot of its training rows."""
        items = Vocabulary(seen.items.ids.filter(seen.known))
        content = ContentEncoder.blind()
        if architecture.reads_context and seen.features is not None:
            content = ContentEncoder.fit(seen.features, items)
        model = cls(architecture, rewards, items, content, trend if architecture.reads_context else None)
        model._set_item_features(seen.features)
        if not architecture.reads_context:
            # From a zero bias, models stall near popularity for many epochs.
            model.network.items.table.data[:-1, -HEADS:] = count_prior(seen)[torch.from_numpy(seen.known)]
        return model

    def grow(self, seen: Snapshot) -> None:
        """Give each item in `seen` that is new to the model an ID of its own, starting as any new item."""
        before = len(self.items)
        self.items = self.items.extended(Vocabulary(seen.items.ids.filter(seen.known)))
        table = self.network.items.table.data
        self.network.items.table = nn.Parameter(
            torch.cat([table, table[-1].repeat(len(self.items) - before, 1)])
        )
        tags, dense = self.item_tags[:before], self.item_dense[:before]
        self._set_item_features(seen.features)
        self.item_tags[:before], self.item_dense[:before] = tags, dense
        self.neighbours = Neighbours.none(len(self.items))
        self._catalogue = None

    def set_blend(self, weights: Tensor) -> None:
        self.blend.weights = weights
        self._catalogue = None

    def set_reranker(self, reranker: Reranker) -> None:
        self.reranker = reranker.to(self.device)

    def count_neighbours(self, histories: Histories, items: Vocabulary) -> None:
        if self.architecture.reads_context:
            self.neighbours = Neighbours.count(histories, self.items.encode(items.ids), len(self.items))
            self._catalogue = None

    def _set_item_features(self, features: pa.Table | None) -> None:
        tags, dense = self.content.encode(features, self.items)
        self.register_buffer("item_tags", functional.pad(tags, (0, 0, 0, 1)).to(self.device))
        self.register_buffer("item_dense", functional.pad(dense, (0, 0, 0, 1)).to(self.device))

    @property
    def device(self) -> torch.device:
        return self.network.items.table.device

    def place(self, device: torch.device) -> None:
        """The trend model and the blend stay on the CPU, with the snapshots and requests that they read."""
        self.network.to(device)
        if self.reranker:
            self.reranker.to(device)
        self.item_tags, self.item_dense = self.item_tags.to(device), self.item_dense.to(device)
        self._catalogue = None

    def train(self, mode: bool = True) -> Self:
        self._catalogue = None
        return super().train(mode)

    @torch.no_grad()
    def catalogue(self, snapshot: Snapshot) -> Catalogue:
        cached = self._catalogue
        if cached is not None and cached.snapshot is snapshot:
            return cached
        same_items = cached is not None and cached.snapshot.items is snapshot.items
        items = cached.items if cached and same_items else self._describe(snapshot)
        prior = torch.zeros(len(items.is_new), HEADS)
        if self.architecture.reads_context:
            prior[:-1] = item_prior(self.trend, snapshot)
            prior[-1] = prior[:-1].median(0).values
        prior = prior.to(self.device)
        offsets = self.blend.offsets(items.table.bias, prior, items.is_new)
        if not self.architecture.reads_context:
            offsets[items.is_new] = -torch.inf
        made = self._catalogue = Catalogue(snapshot, items, prior, offsets)
        return made

    def _describe(self, snapshot: Snapshot) -> Descriptions:
        ids = torch.from_numpy(np.append(self.items.encode(snapshot.items.ids), UNKNOWN))
        is_new, neighbours = ids == UNKNOWN, self.neighbours.renumbered(ids)
        tags, dense = self.item_tags[ids].cpu(), self.item_dense[ids].cpu()
        new_items = Vocabulary(snapshot.items.ids.filter(is_new[:-1].numpy()))
        new = is_new[:-1].nonzero()[:, 0]
        tags[new], dense[new] = self.content.encode(snapshot.features, new_items)
        ids, is_new, tags, dense = (tensor.to(self.device) for tensor in (ids, is_new, tags, dense))
        table, rarity = (
            self.network.items(ids, tags, dense),
            tag_rarity(self.item_tags, len(self.content.tags)),
        )
        used = tags[:, : max(int(tags.any(0).sum()), 1)].contiguous()
        return Descriptions(table, is_new, neighbours, used, rarity, dense)

    def readable(self, requests: Requests) -> Requests:
        if not self.architecture.clicks_only:
            return requests
        return Requests(requests.histories.packed(requests.histories.clicked), requests.now)

    def present(self, requests: Requests, share: bool = False) -> tuple[Windows, Moments]:
        """Each request's latest window, and the moment at its end. Requests may `share` a window."""
        histories, architecture = requests.histories, self.architecture
        own = ~continued(histories, architecture) if share else np.ones(len(requests), bool)
        windows = latest_windows(histories.select(own), architecture).to(self.device)
        moments = (
            torch.from_numpy(np.cumsum(own) - own),
            torch.from_numpy(np.minimum(histories.lengths, architecture.steps - 1)).long(),
            gap_buckets(histories, histories.start, histories.end, requests.now),
        )
        return windows, Moments(*(column.to(self.device) for column in moments))

    def read(self, requests: Requests, snapshot: Snapshot) -> NeuralReading:
        return NeuralReading(self, requests, snapshot)

    def score(self, requests: Requests, snapshot: Snapshot) -> Tensor:
        return self.read(requests, snapshot).scores()

    def action_states(self, requests: Requests, shown: Tensor, table: ItemTable) -> Tensor:
        """[requests, k, width]: the states from which the paper's simulator predicts each response."""
        windows, moments = self.present(requests)
        each = moments.select(moments.window.repeat_interleave(shown.shape[1]))
        return self.network.action_states(windows, table, each, shown.flatten()).unflatten(0, shown.shape)

    def state(self) -> ModelState:
        return ModelState(
            values={
                "architecture": asdict(self.architecture),
                "rewards": self.rewards,
                "trained_heads": self.trained_heads,
            },
            tensors={
                **{name: tensor.cpu() for name, tensor in self.state_dict().items()},
                "neighbours.item": self.neighbours.item,
                "neighbours.lift": self.neighbours.lift,
                "content.mean": self.content.mean,
                "content.projection": self.content.projection,
            },
            vocabularies={"items": self.items, "tags": self.content.tags},
        )

    @classmethod
    def restore(cls, state: ModelState) -> Self:
        weights = dict(state.tensors)
        model = cls(
            Architecture(**state.values["architecture"]),
            state.values["rewards"],
            state.vocabularies["items"],
            ContentEncoder(
                state.vocabularies["tags"], weights.pop("content.mean"), weights.pop("content.projection")
            ),
            TrendPrior() if "trend.linear.weight" in weights else None,
        )
        model.neighbours = Neighbours(weights.pop("neighbours.item"), weights.pop("neighbours.lift"))
        if "reranker.mean" in weights:
            model.set_reranker(Reranker(len(weights["reranker.mean"])))
        model.load_state_dict(weights)
        model.trained_heads = state.values["trained_heads"]
        return model.eval()
