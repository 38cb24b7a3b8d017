"""IMRL's policy as a recommender: the user simulator, and an actor that steers its choice of item.

An item's score is the simulator's log-chance of a click, plus `support` times the log-chance that the logs'
own recommender would show it, plus its direction's product with the action. Actions are bounded, so none
can lift an item that the logs say little about far above those that they support.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from caserec.histories import Histories, Requests
from caserec.models.base import ModelState
from caserec.models.neural import NeuralModel
from caserec.models.prior import EXPOSURE, RESPONSE
from caserec.models.scoring import NeuralReading
from caserec.trends import Snapshot

RECENT = 10  # impressions that the state sums up
_LAYERS = 3
_PREFIX = "steering."


@dataclass(frozen=True)
class Actor:
    """Three linear layers, with ReLU between them and tanh at the end."""

    weights: Mapping[str, Tensor]  # "0.weight", "0.bias", ...

    def __call__(self, states: Tensor) -> Tensor:
        for layer in range(_LAYERS):
            states = functional.linear(states, self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"])
            states = states.relu() if layer < _LAYERS - 1 else states.tanh()
        return states


@dataclass(frozen=True)
class Steering:
    centre: Tensor  # [width]: of the simulator's item vectors
    axes: Tensor  # [width, actions]: their principal components
    support: float
    reach: float
    user_features: int = 0  # at the start of the state. A request has none, which reads as zeros.
    actor: Actor | None = None  # with none, the action is 0


@dataclass(frozen=True)
class Situation:
    """What the simulator makes of each request, before any action."""

    state: Tensor  # [requests, state], less the user's features
    recent: Tensor  # [requests, actions]: the part of the state that sums up the latest impressions
    click_logits: Tensor  # [requests, items]
    unsteered: Tensor  # [requests, items]: the scores if the action is 0
    pulls: Tensor  # [items, actions]
    hidden: Tensor  # [requests, width]: the simulator's own state

    def scores(self, actions: Tensor) -> Tensor:
        return torch.addmm(self.unsteered, actions, self.pulls.T)


class PolicyModel(NeuralModel):
    kind = "policy"
    steering: Steering

    @classmethod
    def of(cls, simulator: NeuralModel, steering: Steering) -> Self:
        model = super().restore(NeuralModel.state(simulator))
        model.steering = steering
        return model

    def steered(self, **changes: object) -> Self:
        return self.of(self, replace(self.steering, **changes))  # type: ignore[arg-type]

    def place(self, device: torch.device) -> None:
        """It stays on the CPU: episodes ask for a few users at a time."""

    def read(self, requests: Requests, snapshot: Snapshot) -> "PolicyReading":
        return PolicyReading(self, requests, snapshot)

    def state(self) -> ModelState:
        state, steering = super().state(), self.steering
        tensors = {"centre": steering.centre, "axes": steering.axes}
        tensors |= steering.actor.weights if steering.actor else {}
        values = {name: getattr(steering, name) for name in ("support", "reach", "user_features")}
        return ModelState(
            state.values | {"steering": values},
            state.tensors | {_PREFIX + name: tensor for name, tensor in tensors.items()},
            state.vocabularies,
        )

    @classmethod
    def restore(cls, state: ModelState) -> Self:
        tensors = dict(state.tensors)
        own = {name.removeprefix(_PREFIX): tensors.pop(name) for name in state.tensors if _PREFIX in name}
        model = super().restore(replace(state, tensors=tensors))
        centre, axes = own.pop("centre"), own.pop("axes")
        model.steering = Steering(centre, axes, **state.values["steering"], actor=Actor(own) if own else None)
        return model


class PolicyReading(NeuralReading):
    """The simulator's chances of a click, with the policy's scores."""

    model: PolicyModel

    @torch.no_grad()
    def situation(self) -> Situation:
        network, steering, hidden = self.model.network, self.model.steering, self._states
        table, heads = self.catalogue.table, network.heads
        offsets, outputs = (table.bias + self.catalogue.prior)[:-1], table.outputs[:-1]
        taste, keenness = heads[RESPONSE](hidden), network.keenness(hidden)
        click_logits = torch.addmm(offsets[:, RESPONSE], taste, outputs.T) + keenness
        exposure = torch.addmm(offsets[:, EXPOSURE], heads[EXPOSURE](hidden), outputs.T)
        directions = functional.normalize((table.outputs - steering.centre) @ steering.axes)
        shown, clicked = _recent(self.requests.histories, directions)
        eagerness = keenness + taste @ steering.centre[:, None]
        return Situation(
            torch.cat([taste @ steering.axes, eagerness, shown, clicked], 1),
            shown,
            click_logits,
            functional.logsigmoid(click_logits) + steering.support * exposure,
            steering.reach * directions[:-1],
            hidden,
        )

    def scores(self) -> Tensor:
        situation, steering = self.situation(), self.model.steering
        if steering.actor is None:
            return situation.unsteered
        return situation.scores(steering.actor(functional.pad(situation.state, (steering.user_features, 0))))


def _recent(histories: Histories, directions: Tensor) -> list[Tensor]:
    """Where the latest impressions point, and where the clicked ones among them do."""
    rows, owner = histories.last(RECENT).rows()
    shown = directions[torch.from_numpy(histories.item[rows].astype(np.int64))] / RECENT**0.5
    clicked = shown * torch.from_numpy(histories.clicked[rows])[:, None]
    total = torch.zeros(len(histories), directions.shape[1])
    return [total.index_add(0, torch.from_numpy(owner), each) for each in (shown, clicked)]
