"""The folder that a registered model is: its card, weights, recorded results and snapshots."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from caserec.errors import CaserecError
from caserec.histories import UNKNOWN
from caserec.models.neural import NeuralModel
from caserec.serving.recommender import Recommender
from caserec.serving.snapshot_names import SNAPSHOTS, is_snapshot, snapshot_name
from caserec.serving.tables import Predictor
from caserec.storage import FORMAT_VERSION, pack, pack_snapshot, unpack, unpack_recommender, unpack_snapshot
from caserec.trends import Snapshot

_WEIGHTS, _TEST_RANKS = "recommender.safetensors", "test_ranks.safetensors"


@dataclass(frozen=True)
class StoredModel:
    folder: Path

    @classmethod
    def write(
        cls, folder: Path, card: dict[str, Any], weights: bytes, snapshot: Snapshot, test_ranks: np.ndarray
    ) -> "StoredModel":
        (folder / SNAPSHOTS).mkdir(parents=True)
        (folder / "card.json").write_text(
            json.dumps({"format_version": FORMAT_VERSION, **card}, indent=2), "utf-8"
        )
        (folder / _WEIGHTS).write_bytes(weights)
        (folder / _TEST_RANKS).write_bytes(pack({}, {"rank": test_ranks}))
        write_snapshot(snapshot, folder / SNAPSHOTS)
        return cls(folder)

    @property
    def card(self) -> dict[str, Any]:
        return json.loads((self.folder / "card.json").read_text("utf-8"))

    @property
    def test_ranks(self) -> np.ndarray:
        return unpack((self.folder / _TEST_RANKS).read_bytes())[1]["rank"]

    def run_snapshot(self) -> Snapshot:
        """The one that the model was registered with."""
        return unpack_snapshot(self._snapshot_files()[0].read_bytes())

    def latest_snapshot(self) -> Snapshot:
        for snapshot in self.snapshots(newest_first=True):
            return snapshot
        raise CaserecError(f"The model in {self.folder} has no readable snapshot.")

    def snapshots(self, newest_first: bool = False) -> Iterator[Snapshot]:
        """A refresh that is still writing, or was killed, may leave a damaged file: it is passed over."""
        for file in self._snapshot_files()[:: -1 if newest_first else 1]:
            try:
                yield unpack_snapshot(file.read_bytes())
            except CaserecError as error:
                warnings.warn(f"Passing over snapshot {file.name}. {error}", stacklevel=2)

    def _snapshot_files(self) -> list[Path]:
        return sorted(file for file in (self.folder / SNAPSHOTS).iterdir() if is_snapshot(file.name))

    def predictor(self) -> Predictor:
        recommender = unpack_recommender((self.folder / _WEIGHTS).read_bytes())
        return Predictor(recommender, self.latest_snapshot(), self.card["feedback"])


def write_snapshot(snapshot: Snapshot, folder: Path) -> Path:
    file = folder / snapshot_name(snapshot.time)
    file.write_bytes(pack_snapshot(snapshot))
    return file


def with_features_for(recommender: Recommender, snapshot: Snapshot) -> Snapshot:
    """A snapshot stays small by carrying only the item features that the model does not have."""
    model, features = recommender.model, snapshot.features
    if features is None or not isinstance(model, NeuralModel) or not model.architecture.reads_context:
        return replace(snapshot, features=None)
    return replace(snapshot, features=features.filter(model.items.encode(features["item_id"]) == UNKNOWN))
