"""Finished work, kept from run to run under a digest of everything that went into it."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from caserec import __version__
from caserec.errors import CaserecError
from caserec.pipeline.files import FileStore
from caserec.pipeline.progress import say
from caserec.storage import pack, unpack

Identity = Mapping[str, Any]  # JSON


@dataclass(frozen=True)
class Piece:
    values: dict[str, Any]
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Pieces:
    store: FileStore
    dataset: str  # a digest of the cleaned rows, their split and the item features

    def name(self, identity: Identity) -> str:
        digest = hashlib.sha256(json.dumps([__version__, identity], sort_keys=True).encode()).hexdigest()
        return f"{self.dataset}/{digest[:32]}"

    def get(self, identity: Identity) -> Piece | None:
        file = self.store.get(self.name(identity))
        try:
            return Piece(*unpack(file.read_bytes())[:2]) if file else None
        except CaserecError as error:
            say(f"A piece of the study will be made again. {error}")
            return None

    def put(self, identity: Identity, piece: Piece) -> Piece:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "piece"
            file.write_bytes(pack(piece.values, piece.arrays))
            self.store.put(self.name(identity), file)
        return piece

    def once(self, identity: Identity, make: Callable[[], Piece]) -> Piece:
        return self.get(identity) or self.put(identity, make())
