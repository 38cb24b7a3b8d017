"""A network with its vocabulary: the CaseRec recommender, the user simulator and SASRec."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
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
from caserec.models.blend import NEIGHBOUR_TERMS, REPEAT_TERMS, Blend, repeat_features
from caserec.models.content import ContentEncoder
from caserec.models.neighbours import Neighbours, PairFeatures
from caserec.models.network import ItemTable, Moments
from caserec.models.prior import HEADS, RESPONSE, TrendPrior, count_prior, item_prior
from caserec.models.windows import Windows, gap_buckets, latest_windows
from caserec.trends import Snapshot


@dataclass(frozen=True)
class Catalogue:
    """A model's view of a snapshot's items. Each table ends with a row for `UNKNOWN`."""

    snapshot: Snapshot
    table: ItemTable
    is_new: Tensor  # not in the model's vocabulary
    neighbours: Neighbours
    prior: Tensor  # [items, heads]
    offsets: Tensor  # the part of each score that is the same for every user

    def pair_terms(self, histories: Histories) -> list[tuple[slice, PairFeatures]]:
        return [
            (REPEAT_TERMS, repeat_features(histories)),
            (NEIGHBOUR_TERMS, self.neighbours.features(histories)),
        ]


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
        if cached is not None and cached.snapshot.items is snapshot.items:
            table, is_new, neighbours = cached.table, cached.is_new, cached.neighbours
        else:
            ids = torch.from_numpy(np.append(self.items.encode(snapshot.items.ids), UNKNOWN))
            is_new, neighbours = ids == UNKNOWN, self.neighbours.renumbered(ids)
            tags, dense = self.item_tags[ids].cpu(), self.item_dense[ids].cpu()
            new_items = Vocabulary(snapshot.items.ids.filter(is_new[:-1].numpy()))
            new = is_new[:-1].nonzero()[:, 0]
            tags[new], dense[new] = self.content.encode(snapshot.features, new_items)
            table = self.network.items(*(tensor.to(self.device) for tensor in (ids, tags, dense)))
        prior = torch.zeros(len(is_new), HEADS)
        if self.architecture.reads_context:
            prior[:-1] = item_prior(self.trend, snapshot)
            prior[-1] = prior[:-1].median(0).values
        is_new, prior = is_new.to(self.device), prior.to(self.device)
        offsets = self.blend.offsets(table.bias, prior, is_new)
        if not self.architecture.reads_context:
            offsets[is_new] = -torch.inf
        self._catalogue = Catalogue(snapshot, table, is_new, neighbours, prior, offsets)
        return self._catalogue

    def readable(self, requests: Requests) -> Requests:
        if not self.architecture.clicks_only:
            return requests
        return Requests(requests.histories.packed(requests.histories.clicked), requests.now)

    def present(self, requests: Requests) -> tuple[Windows, Moments]:
        """Each request's latest window, and the moment at its end."""
        histories = requests.histories
        windows = latest_windows(histories, self.architecture).to(self.device)
        gap = gap_buckets(histories, histories.start, histories.end, requests.now).to(self.device)
        return windows, Moments(torch.arange(len(requests), device=self.device), windows.length, gap)

    def queries(self, requests: Requests, table: ItemTable) -> Tensor:
        """[requests, heads, width]: each head scores an item by its dot product with these."""
        windows, moments = self.present(requests)
        states = self.network.states(windows, table, moments)
        return torch.stack([head(states) for head in self.network.heads], dim=1)

    @torch.no_grad()
    def score(self, requests: Requests, snapshot: Snapshot) -> Tensor:
        requests, catalogue = self.readable(requests), self.catalogue(snapshot)
        query = self.blend.query(self.queries(requests, catalogue.table))
        scores = torch.addmm(catalogue.offsets[:-1], query, catalogue.table.outputs[:-1].T)
        for terms, pairs in catalogue.pair_terms(requests.histories):
            self.blend.add_pairs(scores, terms, pairs)
        return scores

    def response_states(self, requests: Requests, shown: Tensor, table: ItemTable) -> Tensor:
        """[requests, k, width]: the states from which the response to each shown item is predicted."""
        windows, moments = self.present(requests)
        if self.architecture.tokeniser != "state-action":
            return self.network.states(windows, table, moments)[:, None]
        each = moments.select(moments.window.repeat_interleave(shown.shape[1]))
        return self.network.action_states(windows, table, each, shown.flatten()).unflatten(0, shown.shape)

    @torch.no_grad()
    def click_logits(self, requests: Requests, items: np.ndarray, snapshot: Snapshot) -> Tensor | None:
        if not self.trained_heads[RESPONSE]:
            return None
        catalogue, shown = self.catalogue(snapshot), torch.from_numpy(items).long().to(self.device)
        states = self.response_states(self.readable(requests), shown, catalogue.table)
        return self.network.click_logits(states, catalogue.table, shown) + catalogue.prior[shown, RESPONSE]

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
        model.load_state_dict(weights)
        model.trained_heads = state.values["trained_heads"]
        return model.eval()
