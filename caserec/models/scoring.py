"""A neural model's scores for a batch of requests, all from one pass of its network."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from caserec.histories import Requests
from caserec.models.base import Reading
from caserec.models.blend import NEIGHBOUR_TERMS, REPEAT_TERMS, Blend, PairTerms, Repeats
from caserec.models.likeness import Recent
from caserec.models.prior import HEADS, RESPONSE, user_click_rates
from caserec.models.reranker import mix_exposures
from caserec.models.tokenisers import lookup
from caserec.trends import Snapshot

if TYPE_CHECKING:
    from caserec.models.neural import NeuralModel


class NeuralReading(Reading):
    model: "NeuralModel"

    def __init__(self, model: "NeuralModel", requests: Requests, snapshot: Snapshot) -> None:
        super().__init__(model, model.readable(requests), snapshot)
        self.catalogue = model.catalogue(snapshot)
        self.reranks = model.reranker is not None
        # Python 3.11's cached_property would let only one thread at a time work out these two.
        self._encoded: tuple[Tensor, Tensor] | None = None
        self._paired: list[tuple[slice, PairTerms]] = []

    @torch.no_grad()
    def _encode(self) -> tuple[Tensor, Tensor]:
        """The states, and [requests, heads, width] queries: each head scores an item by a dot product."""
        if self._encoded is None:
            network, (windows, moments) = self.model.network, self.model.present(self.requests, share=True)
            states = network.final_states(windows, moments, self.catalogue.table)
            self._encoded = states, torch.stack([head(states) for head in network.heads], dim=1)
        return self._encoded

    @property
    def _states(self) -> Tensor:
        return self._encode()[0]

    @property
    def _queries(self) -> Tensor:
        return self._encode()[1]

    @property
    def _pairs(self) -> list[tuple[slice, PairTerms]]:
        histories = self.requests.histories
        self._paired = self._paired or [
            (REPEAT_TERMS, Repeats(histories, len(self.snapshot.items))),
            (NEIGHBOUR_TERMS, self.catalogue.items.neighbours.ties(histories)),
        ]
        return self._paired

    @cached_property
    def _click_rates(self) -> Tensor:
        rates = user_click_rates(self.requests.histories, self.snapshot.click_rate)
        return torch.from_numpy(rates).float().to(self.model.device)

    def _on_device(self, items: np.ndarray) -> Tensor:
        return torch.from_numpy(items).long().to(self.model.device)

    def scores(self) -> Tensor:
        blend, catalogue = self.model.blend, self.catalogue
        scores = torch.addmm(
            catalogue.offsets[:-1], blend.query(self._queries), catalogue.items.columns
        ).cpu()
        for terms, pairs in self._pairs:
            pairs.add_to(scores.numpy().ravel(), blend.weights.numpy()[terms])
        return scores

    def terms(self, items: np.ndarray) -> Tensor:
        """[requests, k, terms], in the order of the blend's weights."""
        catalogue, listed = self.catalogue, self._on_device(items)
        products = lookup(catalogue.table.outputs, listed) @ self._queries.mT
        parts = (
            lookup(part, listed) for part in (catalogue.table.bias, catalogue.prior, catalogue.items.is_new)
        )
        terms = torch.cat([products, Blend.item_terms(*parts)], dim=2)
        terms[..., : 2 * HEADS] *= terms.new_tensor(2 * self.model.trained_heads)
        cells = (np.arange(len(items))[:, None] * len(self.snapshot.items) + items.clip(0)).ravel()
        paired = np.concatenate([pairs.features(cells) for _, pairs in self._pairs])
        return torch.cat(
            [terms, torch.from_numpy(paired).T.unflatten(0, items.shape).to(terms.device)], dim=2
        )

    def features(self, items: np.ndarray, log_share: Tensor) -> Tensor:
        """[requests, k, features] for the reranker: the blend's terms, its verdict, and more."""
        histories, listed, described = self.requests.histories, self._on_device(items), self.catalogue.items
        recent = Recent.of(histories, listed.device)
        likeness = [recent.by_vectors(directions, listed) for directions in described.likeness_directions]
        if described.tags.shape[1]:
            likeness.append(recent.by_tags(described.tags, described.tag_rarity, listed))
        shown = log_share.new_tensor(np.log1p(self.snapshot.impressions[-1][items]))
        of_user = [
            log_share.new_tensor(np.log1p(histories.lengths)),
            self._click_rates.log(),
            recent.weight[..., 1].sum(1),
        ]
        singles = [log_share, shown, *(column[:, None].expand_as(shown) for column in of_user)]
        return torch.cat([self.terms(items), torch.stack(singles, dim=2), *likeness], dim=2)

    def uniform_log_share(self, items: np.ndarray) -> Tensor:
        """Of the next click, were every item as likely to be shown."""
        logits = self.click_logits(items)
        assert logits is not None
        return (
            functional.logsigmoid(logits) - (self._click_rates[:, None] * self.snapshot.catalogue_size).log()
        )

    @torch.no_grad()
    def rerank(self, items: np.ndarray, log_share: Tensor) -> Tensor:
        reranker = self.model.reranker
        assert reranker is not None
        log_share, share = log_share.to(self.model.device), float(reranker.counterfactual_share)
        logged = log_share + reranker(reranker.standardised(self.features(items, log_share)))
        return mix_exposures(logged, self.uniform_log_share(items), share) if share else logged

    @torch.no_grad()
    def click_logits(self, items: np.ndarray) -> Tensor | None:
        model, catalogue, shown = self.model, self.catalogue, self._on_device(items)
        if not model.trained_heads[RESPONSE]:
            return None
        if model.architecture.tokeniser == "state-action":
            states = model.action_states(self.requests, shown, catalogue.table)
        else:
            states = self._states[:, None]
        return model.network.click_logits(states, catalogue.table, shown) + catalogue.prior[shown, RESPONSE]
