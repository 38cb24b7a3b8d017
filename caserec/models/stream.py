"""A network's states for histories that grow by one impression at a time."""

import torch
from torch import Tensor

from caserec.histories import Requests
from caserec.models.network import ItemTable
from caserec.models.neural import NeuralModel
from caserec.models.tokenisers import ImpressionTokeniser
from caserec.models.windows import gap_buckets

_PADDING = 2**30  # a position that no token looks ahead to


class Stream:
    """Encodes each history afresh. The paper's model must: a new reward changes every return-to-go."""

    def __init__(self, model: NeuralModel, table: ItemTable, growth: int) -> None:
        self.model, self.table, self.growth = model, table, growth

    def states(self, requests: Requests) -> Tensor:
        return self.model.network.final_states(*self.model.present(self.model.readable(requests)), self.table)


class CachedStream(Stream):
    """Encodes only the newest impression. Grown histories must still fit the model's window."""

    def __init__(self, model: NeuralModel, table: ItemTable, growth: int) -> None:
        super().__init__(model, table, growth)
        self._past = [_Past(growth) for _ in range(model.architecture.layers)]
        self._positions: Tensor | None = None  # [histories, tokens]

    def states(self, requests: Requests) -> Tensor:
        histories, network, device = requests.histories, self.model.network, self.model.device
        newest = torch.from_numpy(histories.lengths).to(device)[:, None]
        if self._positions is None:
            windows, moments = self.model.present(requests)
            positions = torch.arange(windows.item.shape[1] + 1, device=device)
            self._positions = torch.where(positions <= newest, positions, _PADDING)
            return network.final_states(windows, moments, self.table, self._past)
        assert isinstance(network.tokeniser, ImpressionTokeniser)
        row = histories.end - 1
        time = None if histories.time is None else histories.time[row]
        columns = (
            torch.from_numpy(histories.item[row]),
            torch.from_numpy(histories.feedback[row]),
            gap_buckets(histories, histories.start, row, time),
        )
        token = network.tokeniser.embed(self.table.inputs, *(c.long().to(device)[:, None] for c in columns))
        self._positions = torch.cat([self._positions, newest], dim=1)
        mask = network.tokeniser.fading(newest, self._positions)
        each = torch.arange(len(token), device=device)
        states = network.backbone(token, mask, (each, torch.zeros_like(each)), self._past)[:, 0]
        waited = gap_buckets(histories, histories.start, histories.end, requests.now)
        return network.after_waiting(states, waited.to(device))


class _Past:
    """The tokens that one block has seen so far."""

    def __init__(self, growth: int) -> None:
        self.growth, self.length = growth, 0

    def __call__(self, new: Tensor) -> Tensor:
        if not self.length:
            self.kept = new.new_empty(len(new), new.shape[1] + self.growth, new.shape[2])
        self.kept[:, self.length : self.length + new.shape[1]] = new
        self.length += new.shape[1]
        return self.kept[:, : self.length]


def open_stream(model: NeuralModel, table: ItemTable, longest: int, growth: int) -> Stream:
    """For histories of at most `longest` impressions that will gain `growth` more."""
    cacheable = model.architecture.tokeniser == "impression" and longest + growth < model.architecture.steps
    return (CachedStream if cacheable else Stream)(model, table, growth)
