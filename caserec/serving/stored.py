"""The folder that a registered model is: its card, weights, recorded results and snapshots."""

import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from caserec.errors import CaserecError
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
        (folder / "snapshots").mkdir(parents=True)
        (folder / "card.json").write_text(
            json.dumps({"format_version": FORMAT_VERSION, **card}, indent=2), "utf-8"
        )
        (folder / _WEIGHTS).write_bytes(weights)
        (folder / _TEST_RANKS).write_bytes(pack({}, {"rank": test_ranks}))
        write_snapshot(snapshot, folder / "snapshots")
        return cls(folder)

    @property
    def card(self) -> dict[str, Any]:
        return json.loads((self.folder / "card.json").read_text("utf-8"))

    @property
    def test_ranks(self) -> np.ndarray:
        return unpack((self.folder / _TEST_RANKS).read_bytes())[1]["rank"]

    def run_snapshot(self) -> Snapshot:
        """The one that the model was registered with."""
        return unpack_snapshot(min((self.folder / "snapshots").glob("*.safetensors")).read_bytes())

    def latest_snapshot(self) -> Snapshot:
        """A refresh that is still writing, or was killed, leaves a damaged file: the one before it serves."""
        for file in sorted((self.folder / "snapshots").glob("*.safetensors"), reverse=True):
            try:
                return unpack_snapshot(file.read_bytes())
            except CaserecError as error:
                warnings.warn(f"Passing over snapshot {file.name}. {error}", stacklevel=2)
        raise CaserecError(f"The model in {self.folder} has no readable snapshot.")

    def predictor(self) -> Predictor:
        recommender = unpack_recommender((self.folder / _WEIGHTS).read_bytes())
        return Predictor(recommender, self.latest_snapshot(), self.card["feedback"])


def write_snapshot(snapshot: Snapshot, folder: Path) -> Path:
    """Names sort by time."""
    file = folder / f"{max(snapshot.time, 0):020d}.safetensors"
    file.write_bytes(pack_snapshot(snapshot))
    return file
