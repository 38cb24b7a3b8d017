"""Lines 5 to 28 of Algorithm 1, for a block of sequences at once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from caserec.augmentation.strategies import Branching, RandomStrategy, SelfImprovingStrategy, Strategy
from caserec.config.learning import AugmentationSettings
from caserec.histories import Histories, Requests, ranges
from caserec.models.neural import NeuralModel
from caserec.models.prior import CLICK, RESPONSE
from caserec.models.stream import Stream, open_stream
from caserec.serving.recommender import SeenFilter, hide_seen, visible
from caserec.training.priors import ABSENT, PriorTable
from caserec.trends import Snapshot
from caserec.units import MINUTE

_STEP_TIME = MINUTE // 2  # between counterfactual impressions


@dataclass(frozen=True)
class Rollout:
    recommender: NeuralModel
    simulator: NeuralModel
    snapshot: Snapshot  # of the training rows
    priors: PriorTable
    hide_seen: SeenFilter
    settings: AugmentationSettings

    @property
    def longest_prefix(self) -> int:
        """A sequence is one window where it can be, so that each impression is encoded once."""
        architecture, length = self.recommender.architecture, self.settings.length
        if architecture.tokeniser == "impression" and 2 * length < architecture.steps:
            return architecture.steps - 1 - length
        return 2 * architecture.steps

    @cached_property
    def _click_priors(self) -> Tensor:
        """[snapshots, items]"""
        return self.priors.values[CLICK].T.contiguous().to(self.recommender.device)

    def stream(self, model: NeuralModel) -> Stream:
        return open_stream(
            model, model.catalogue(self.snapshot).table, self.longest_prefix, self.settings.length
        )

    @torch.no_grad()
    def __call__(self, prefixes: Requests, logged_item: np.ndarray, generator: torch.Generator) -> Histories:
        """The end of each prefix, then `length` counterfactual impressions, which alone are targets."""
        period = self.priors.index(np.zeros(len(prefixes)) if prefixes.now is None else prefixes.now)
        strategy = self._strategy(prefixes.histories, logged_item, period, generator)
        recent = replace(prefixes, histories=prefixes.histories.last(self.longest_prefix))
        histories, simulator = (
            self._with_room(visible(recent, self.snapshot.items)),
            self.stream(self.simulator),
        )
        assert histories.simulated_click is not None and histories.target is not None
        for step in range(self.settings.length):
            row = histories.end - self.settings.length + step
            so_far = Requests(
                replace(histories, end=row), None if histories.time is None else histories.time[row]
            )
            chosen, had_choice = (part.cpu().numpy() for part in strategy.choose(step, so_far))
            # With nothing left to show, the sequence repeats the logged item, and learns nothing from it.
            item = np.where(had_choice, chosen, logged_item)
            chance, feedback = self._respond(simulator, so_far, item, period, generator)
            clicked = np.array(self.simulator.rewards)[feedback] > 0
            histories.item[row], histories.feedback[row], histories.clicked[row] = item, feedback, clicked
            histories.simulated_click[row] = chance if self.settings.soft_labels else clicked
            histories.target[row] = had_choice
        return histories

    def _strategy(
        self, prefixes: Histories, logged_item: np.ndarray, period: np.ndarray, generator: torch.Generator
    ) -> Strategy:
        model, prior = self.recommender, self._click_priors[period]
        barred = torch.where(prior > ABSENT, 0.0, -torch.inf)
        hide_seen(barred, prefixes, self.hide_seen)
        branching = Branching(torch.from_numpy(logged_item).to(model.device), barred, generator)
        if self.settings.strategy == "random":
            return RandomStrategy(branching, self.settings.length)
        directions = model.catalogue(self.snapshot).items.input_directions
        prior = prior * model.architecture.reads_context
        return SelfImprovingStrategy(
            branching, self.stream(model), prior, directions, self.settings.noise, self.hide_seen
        )

    def _respond(
        self,
        stream: Stream,
        so_far: Requests,
        item: np.ndarray,
        period: np.ndarray,
        generator: torch.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The simulator's chance of a click on each item, and feedback drawn from it."""
        simulator, table = self.simulator, stream.table
        shown = torch.from_numpy(item).to(simulator.device)
        if simulator.architecture.tokeniser == "state-action":
            states = simulator.action_states(so_far, shown[:, None], table)[:, 0]
        else:
            states = stream.states(so_far)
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
        blank = np.zeros(len(histories.item), np.float32)
        return replace(histories, target=blank > 0, simulated_click=blank)
