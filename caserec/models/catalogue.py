"""A neural model's view of a snapshot's items. Each table ends with a row for `UNKNOWN`."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor
from torch.nn import functional

from caserec.models.neighbours import Neighbours
from caserec.models.network import ItemTable
from caserec.trends import Snapshot


@dataclass(frozen=True)
class Descriptions:
    """What stays the same from one snapshot to the next."""

    table: ItemTable
    is_new: Tensor  # not in the model's vocabulary
    neighbours: Neighbours
    tags: Tensor
    tag_rarity: Tensor
    dense: Tensor

    @cached_property
    def columns(self) -> Tensor:
        """[width, items]: the output vectors in the layout that a single query multiplies fastest."""
        return self.table.outputs[:-1].T.contiguous()

    @cached_property
    def likeness_directions(self) -> list[Tensor]:
        return [functional.normalize(part) for part in (self.table.outputs, self.dense) if part.shape[1]]

    @cached_property
    def input_directions(self) -> Tensor:
        return functional.normalize(self.table.inputs[:-1])


@dataclass(frozen=True)
class Catalogue:
    snapshot: Snapshot
    items: Descriptions
    prior: Tensor  # [items, heads]
    offsets: Tensor  # the part of each score that is the same for every user

    @property
    def table(self) -> ItemTable:
        return self.items.table
