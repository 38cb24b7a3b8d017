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
from caserec.models.windows import NO_GAP, Windows, sent
from caserec.training.batches import Batch, Examples
from caserec.training.priors import ABSENT, PriorTable
from caserec.training.softmax import CandidateSoftmax

_UNTIMED_SHARE = 0.1  # windows that lose their times, since a request need not have any


@dataclass(frozen=True)
class Step:
    """One batch on the device, with its items renumbered into a table of just those."""

    table: ItemTable
    place: np.ndarray  # item code → row of the table
    windows: Windows
    moments: Moments
    snapshot: np.ndarray
    negatives: np.ndarray
    log_chance: np.ndarray


class Objective(nn.Module):
    """A batch's summed losses, weighted so that clicks count as much in all as impressions do."""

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
        self.logged, self.rewards = logged, np.array(model.rewards, np.float32)
        self.has_kinds = len(model.rewards) > 2
        self.ids = np.append(model.items.encode(items.ids), UNKNOWN)
        self.priors = priors or PriorTable(np.zeros(1), torch.zeros(HEADS, len(items), 1))
        self.prior_values = self.priors.values.to(self.device)
        histories = logged.histories
        targets = np.bincount(histories.item[logged.target], minlength=len(items))
        self.click_rate = (np.count_nonzero(histories.clicked & logged.target) + 1) / (targets.sum() + 1)
        self.negative_weights = (targets + 1.0) ** 0.75 * (self.ids[:-1] != UNKNOWN)
        # A batch hides the IDs of rare items most. They would only be memorised, and without them the
        # network learns what to make of features, and of items that arrive after training.
        shown = np.bincount(histories.item[histories.rows()[0]], minlength=len(self.ids)) + 1
        self.hidden_chance = (
            settings.rare_impressions / (shown + settings.rare_impressions) + settings.id_dropout
        )
        self._place = np.zeros(len(self.ids), np.int64)
        self._column = np.zeros(len(self.ids), np.int64)

    def forward(self, batch: Batch, negatives: np.ndarray, log_chance: np.ndarray) -> Tensor:
        network, settings, step = self.network, self.settings, self.prepare(batch, negatives, log_chance)
        if settings.tokeniser == "state-action":
            shown = self.tensor(step.place[batch.shown])
            states = network.action_states(step.windows, step.table, step.moments, shown)
        else:
            states = network.states(step.windows, step.table, step.moments)
        loss = states.new_zeros((), dtype=torch.float32)
        if settings.click_loss:
            loss += settings.click_loss / self.click_rate * self.click_loss(step, states, batch)
        # What a simulator chose to show, and how it answered, says nothing of real exposure or response.
        if settings.exposure_loss and not batch.counterfactual:
            moment = np.arange(len(batch.shown))
            weight = np.full(len(moment), settings.exposure_loss, np.float32)
            loss += self.ranking(EXPOSURE, step, states, moment, batch.shown, weight)
        if settings.response_loss and not batch.counterfactual:
            loss += settings.response_loss * self._response(step, states, batch)
        return loss

    def click_loss(self, step: Step, states: Tensor, batch: Batch) -> Tensor:
        return self.ranking(CLICK, step, states, batch.click_moment, batch.click_item, batch.click_weight)

    def tensor(self, array: np.ndarray) -> Tensor:
        return sent(torch.from_numpy(array), self.device)

    def prepare(self, batch: Batch, negatives: np.ndarray, log_chance: np.ndarray) -> Step:
        windows = batch.windows
        item, earlier = windows.item.numpy(), windows.earlier_item.numpy()
        codes = np.unique(
            np.concatenate([item, earlier, batch.shown, batch.click_item, negatives], axis=None)
        )
        self._place[codes] = np.arange(len(codes))
        ids = self.ids[codes]
        visible_ids = np.where(self.rng.random(len(ids)) < self.hidden_chance[codes], UNKNOWN, ids)
        rows = self.tensor(ids)
        table = self.network.items(self.tensor(visible_ids), self.item_tags[rows], self.item_dense[rows])
        untimed = self.rng.random(len(item)) < _UNTIMED_SHARE
        windows = replace(
            windows,
            item=torch.from_numpy(self._place[item]),
            earlier_item=torch.from_numpy(self._place[earlier]),
            gap=windows.gap.masked_fill(torch.from_numpy(untimed)[:, None], NO_GAP),
        )
        gap = np.where(untimed[batch.window], NO_GAP, batch.gap)
        moments = Moments(*(self.tensor(column) for column in (batch.window, batch.position, gap)))
        snapshot = self.priors.index(batch.time)
        return Step(table, self._place, windows.to(self.device), moments, snapshot, negatives, log_chance)

    def ranking(
        self,
        head: int,
        step: Step,
        states: Tensor,
        moment: np.ndarray,
        item: np.ndarray,
        weight: np.ndarray,
    ) -> Tensor:
        moment, item, weight = padded(moment, item, weight)
        candidates = np.append(step.negatives[0], step.negatives)
        self._column[step.negatives] = np.arange(1, len(candidates))
        twin = self._column[item]
        self._column[step.negatives] = 0
        snapshot = self.tensor(step.snapshot[moment])
        prior = self.prior_values[head]
        target_prior = prior[self.tensor(item), snapshot].float()
        query = self.network.heads[head](lookup(states, self.tensor(moment)))
        target, candidate = self.tensor(step.place[item]), self.tensor(step.place[candidates])
        outputs, bias = step.table.outputs, step.table.bias[:, head]
        with torch.autocast(query.device.type, enabled=False):
            return CandidateSoftmax.apply(
                query,
                lookup(outputs, candidate),
                lookup(bias, candidate) - self.tensor(np.append(np.float32(0), step.log_chance)),
                (query * lookup(outputs, target)).sum(1) + lookup(bias, target) + target_prior,
                prior[self.tensor(candidates)].T.contiguous(),
                snapshot,
                self.tensor(twin),
                self.tensor(weight) * (target_prior > ABSENT),  # no model could have recommended the rest
            )

    def _response(self, step: Step, states: Tensor, batch: Batch) -> Tensor:
        moment, weight = padded(np.arange(len(batch.shown)), np.ones(len(batch.shown), np.float32))
        states, item = lookup(states, self.tensor(moment)), batch.shown[moment]
        shown, clicked = self.tensor(step.place[item]), self.tensor(batch.clicked[moment]).float()
        prior = self.prior_values[RESPONSE][self.tensor(item), self.tensor(step.snapshot[moment])]
        logits = self.network.click_logits(states, step.table, shown) + prior
        losses = functional.binary_cross_entropy_with_logits(logits.float(), clicked, reduction="none")
        if self.has_kinds:
            kinds = self.network.feedback_logits(states, step.table, shown, clicked).float()
            feedback = self.tensor(batch.feedback[moment]).long()
            losses = losses + functional.cross_entropy(kinds, feedback, reduction="none")
        return (losses * self.tensor(weight)).sum()


def padded(*columns: np.ndarray) -> list[np.ndarray]:
    """Zeros up to one of a few lengths: matrix libraries compile, and keep, a kernel for each shape."""
    return [np.append(column, np.zeros(-len(column) % 256, column.dtype)) for column in columns]
