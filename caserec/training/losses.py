"""What a network is asked to predict: the next click (eq. 14), the next impression, and the response."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from caserec.config.learning import ModelSettings
from caserec.histories import UNKNOWN, Vocabulary
from caserec.models.network import ItemTable, Moments, Network
from caserec.models.neural import NeuralModel
from caserec.models.prior import CLICK, EXPOSURE, HEADS, RESPONSE
from caserec.models.tokenisers import lookup
from caserec.models.windows import NO_GAP, Windows
from caserec.training.batches import Batch
from caserec.training.devices import resident
from caserec.training.examples import ROWS_MULTIPLE, Examples
from caserec.training.priors import ABSENT, PriorTable, snapshot_index
from caserec.training.softmax import CandidateSoftmax

_UNTIMED_SHARE = 0.1  # windows that lose their times, since a request need not have any


@dataclass(frozen=True)
class Step:
    """One batch, with its items renumbered into a table of just those."""

    table: ItemTable
    place: Tensor  # item code → row of the table
    windows: Windows
    moments: Moments
    snapshot: Tensor
    negatives: Tensor
    log_chance: Tensor
    column: Tensor  # row of the table → its place among the negatives, counted from 1, or 0


class Objective(nn.Module):
    """A batch's summed losses, weighted so that clicks count as much in all as impressions do."""

    generator: torch.Generator | None = None

    def __init__(
        self,
        model: NeuralModel,
        network: Network,
        settings: ModelSettings,
        items: Vocabulary,
        logged: Examples,
        priors: PriorTable | None,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self.network, self.settings, self.rng, self.device = network, settings, rng, model.device
        self.item_tags, self.item_dense = model.item_tags, model.item_dense
        self.logged, self.rewards = logged, self.tensor(np.array(model.rewards, np.float32))
        self.has_kinds = len(model.rewards) > 2
        ids = np.append(model.items.encode(items.ids), UNKNOWN)
        priors = priors or PriorTable(np.zeros(1, np.int64), torch.zeros(HEADS, len(items), 1))
        self.prior_times, self.prior_values = self.tensor(priors.times), priors.values.to(self.device)
        histories = logged.histories
        targets = np.bincount(histories.item[logged.target], minlength=len(items))
        self.click_rate = (np.count_nonzero(histories.clicked & logged.target) + 1) / (targets.sum() + 1)
        self.negative_weights = (targets + 1.0) ** 0.75 * (ids[:-1] != UNKNOWN)
        # A batch hides the IDs of rare items most. They would only be memorised, and without them the
        # network learns what to make of features, and of items that arrive after training.
        shown = np.bincount(histories.item[histories.rows()[0]], minlength=len(ids)) + 1
        hidden_chance = settings.rare_impressions / (shown + settings.rare_impressions) + settings.id_dropout
        self.ids, self.hidden_chance = self.tensor(ids), self.tensor(hidden_chance.astype(np.float32))
        self._place = self.tensor(np.zeros(len(ids), np.int64))

    def forward(self, batch: Batch, negatives: Tensor, log_chance: Tensor) -> Tensor:
        network, settings, step = self.network, self.settings, self.prepare(batch, negatives, log_chance)
        if settings.tokeniser == "state-action":
            states = network.action_states(step.windows, step.table, step.moments, step.place[batch.shown])
        else:
            states = network.states(step.windows, step.table, step.moments)
        loss = states.new_zeros((), dtype=torch.float32)
        if settings.click_loss:
            loss += settings.click_loss / self.click_rate * self.click_loss(step, states, batch)
        # What a simulator chose to show, and how it answered, says nothing of real exposure or response.
        if settings.exposure_loss and not batch.counterfactual:
            weight = settings.exposure_loss * batch.weight
            loss += self.ranking(EXPOSURE, step, states, self.count(len(weight)), batch.shown, weight)
        if settings.response_loss and not batch.counterfactual:
            loss += settings.response_loss * self._response(step, states, batch)
        return loss

    def click_loss(self, step: Step, states: Tensor, batch: Batch) -> Tensor:
        return self.ranking(CLICK, step, states, batch.click_moment, batch.click_item, batch.click_weight)

    def tensor(self, array: np.ndarray) -> Tensor:
        """For what is worked out once. A step sends nothing."""
        return resident(array, self.device)

    def count(self, size: int) -> Tensor:
        return torch.arange(size, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.device, generator=self.generator)

    def prepare(self, batch: Batch, negatives: Tensor, log_chance: Tensor) -> Step:
        windows, place = batch.windows, self._place
        codes = self._renumber(windows.item, windows.earlier_item, batch.shown, batch.click_item, negatives)
        ids = self.ids[codes]
        # A GPU puts the table's rows in no set order, so there each item of the catalogue has its own draw.
        draws = self.uniform(len(ids)) if codes.is_cpu else self.uniform(len(self.ids))[codes]
        visible_ids = ids.masked_fill(draws < self.hidden_chance[codes], UNKNOWN)
        table = self.network.items(visible_ids, self.item_tags[ids], self.item_dense[ids])
        untimed = self.uniform(len(windows.item)) < _UNTIMED_SHARE
        windows = replace(
            windows,
            item=place[windows.item],
            earlier_item=place[windows.earlier_item],
            gap=windows.gap.masked_fill(untimed[:, None], NO_GAP),
        )
        moments = Moments(batch.window, batch.position, batch.gap.masked_fill(untimed[batch.window], NO_GAP))
        column = torch.zeros_like(codes).scatter_(0, place[negatives], self.count(len(negatives)) + 1)
        snapshot = snapshot_index(self.prior_times, batch.time)
        return Step(table, place, windows, moments, snapshot, negatives, log_chance, column)

    def _renumber(self, *mentions: Tensor) -> Tensor:
        """The distinct item codes, whose places are left in `_place`. No work grows with the catalogue.

        Where their number cannot be read for free, spare codes fill the table up to its bound.
        """
        codes = torch.cat([part.flatten() for part in mentions])
        codes = functional.pad(codes, (0, 1)) % len(self.ids)  # with item 0, which `padded` adds
        each = self.count(len(codes))
        # One mention of each item wins the write, and stands for the rest. On a CPU it is always the last.
        winner = self._place.scatter_(0, codes, each)[codes]
        winners = (winner == each).cumsum(0)
        place = winners[winner] - 1
        self._place.scatter_(0, codes, place)
        exact = codes.is_cpu and not self.logged.few_shapes
        size = int(winners[-1]) if exact else min(len(codes), len(self.ids))
        return self.count(size).scatter_(0, place, codes)

    def ranking(
        self, head: int, step: Step, states: Tensor, moment: Tensor, item: Tensor, weight: Tensor
    ) -> Tensor:
        moment, item, weight = padded(moment, item, weight)
        candidates = torch.cat([step.negatives[:1], step.negatives])
        snapshot, prior = step.snapshot[moment], self.prior_values[head]
        target_prior = prior[item, snapshot].float()
        query = self.network.heads[head](lookup(states, moment))
        target, candidate = step.place[item], step.place[candidates]
        outputs, bias = step.table.outputs, step.table.bias[:, head]
        with torch.autocast(query.device.type, enabled=False):
            return CandidateSoftmax.apply(
                query,
                lookup(outputs, candidate),
                lookup(bias, candidate) - functional.pad(step.log_chance, (1, 0)),
                (query * lookup(outputs, target)).sum(1) + lookup(bias, target) + target_prior,
                lookup(prior, candidates).T,
                snapshot,
                step.column[target],
                weight * (target_prior > ABSENT),  # no model could have recommended the rest
            )

    def _response(self, step: Step, states: Tensor, batch: Batch) -> Tensor:
        moment, weight = padded(self.count(len(batch.shown)), batch.weight)
        states, item = lookup(states, moment), batch.shown[moment]
        shown, clicked = step.place[item], batch.clicked[moment].float()
        prior = self.prior_values[RESPONSE][item, step.snapshot[moment]]
        logits = self.network.click_logits(states, step.table, shown) + prior
        losses = functional.binary_cross_entropy_with_logits(logits.float(), clicked, reduction="none")
        if self.has_kinds:
            kinds = self.network.feedback_logits(states, step.table, shown, clicked).float()
            losses = losses + functional.cross_entropy(kinds, batch.feedback[moment], reduction="none")
        return (losses * weight).sum()


def padded(*columns: Tensor) -> list[Tensor]:
    """Zeros up to one of a few lengths."""
    missing = -len(columns[0]) % ROWS_MULTIPLE
    return [functional.pad(column, (0, missing)) if missing else column for column in columns]
