"""Lines 5 to 28 of Algorithm 1, for a block of sequences at once."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from caserec.augmentation.strategies import Strategy
from caserec.config.learning import AugmentationSettings
from caserec.histories import Histories, Requests, ranges
from caserec.models.neural import NeuralModel
from caserec.models.prior import CLICK, RESPONSE
from caserec.serving.recommender import SeenFilter, hide_seen, visible
from caserec.training.priors import ABSENT, PriorTable
from caserec.trends import MINUTE, Snapshot

_STEP_TIME = MINUTE // 2  # between counterfactual impressions


@dataclass(frozen=True)
class Rollout:
    strategy: Strategy
    simulator: NeuralModel
    snapshot: Snapshot  # of the training rows
    priors: PriorTable
    recommender_reads_priors: bool
    hide_seen: SeenFilter
    settings: AugmentationSettings

    @torch.no_grad()
    def __call__(self, prefixes: Requests, logged_item: np.ndarray, generator: torch.Generator) -> Histories:
        """Each prefix, then `length` counterfactual impressions, which alone are targets."""
        histories = self._with_room(visible(prefixes, self.snapshot.items))
        assert histories.simulated_click is not None
        period = self.priors.index(np.zeros(len(prefixes)) if prefixes.now is None else prefixes.now)
        click_prior = self.priors.values[CLICK][:, period].T.float()
        absent = click_prior <= ABSENT
        for step in range(self.settings.length):
            row = histories.end - self.settings.length + step
            so_far = Requests(
                replace(histories, end=row), None if histories.time is None else histories.time[row]
            )
            if step == 0:
                scores = self.strategy.replacement(logged_item, len(self.snapshot.items), generator)
            else:
                scores = self.strategy.following(
                    so_far, click_prior * self.recommender_reads_priors, generator
                )
            hide_seen(scores.masked_fill_(absent, -torch.inf), so_far.histories, self.hide_seen)
            best, item = scores.max(1)
            # With nothing left to show, the sequence repeats the logged item, and learns nothing from it.
            item = torch.where(best > -torch.inf, item, torch.from_numpy(logged_item))
            chance, feedback = self._respond(so_far, item, period, generator)
            clicked = np.array(self.simulator.rewards)[feedback] > 0
            histories.item[row], histories.feedback[row], histories.clicked[row] = item, feedback, clicked
            weight = chance if self.settings.soft_labels else clicked
            histories.simulated_click[row] = weight * (best > -torch.inf).numpy()
        return histories

    def _respond(
        self, requests: Requests, item: Tensor, period: np.ndarray, generator: torch.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The simulator's chance of a click on each item, and feedback drawn from it."""
        simulator, table = self.simulator, self.simulator.catalogue(self.snapshot).table
        shown = item.to(simulator.device)
        states = simulator.response_states(requests, shown[:, None], table)[:, 0]
        logits = simulator.network.click_logits(states, table, shown).cpu()
        if simulator.architecture.reads_context:
            logits += self.priors.values[RESPONSE][item, period]
        feedback = torch.bernoulli(logits.sigmoid(), generator=generator)
        if len(simulator.rewards) > 2:
            kinds = simulator.network.feedback_logits(states, table, shown, feedback.to(simulator.device))
            feedback = torch.multinomial(kinds.cpu().softmax(1), 1, generator=generator)[:, 0]
        return logits.sigmoid().numpy(), feedback.long().numpy()

    def _with_room(self, prefixes: Requests) -> Histories:
        """The prefixes, each followed by blank rows that are slates of their own."""
        logged, length = prefixes.histories, self.settings.length
        room_at = np.repeat(logged.end, length)
        columns = {name: np.insert(column, room_at, 0) for name, column in logged.columns().items()}
        histories = Histories.from_lengths(logged.lengths + length, **columns)
        rows, owner = ranges(histories.end - length, histories.end)
        histories.opens_slate[rows] = True
        if histories.time is not None and prefixes.now is not None:
            histories.time[rows] = prefixes.now[owner] + _STEP_TIME * (np.arange(len(rows)) % length)
        target = np.zeros(len(histories.item), bool)
        target[rows] = True
        return replace(histories, target=target, simulated_click=np.zeros(len(target), np.float32))
