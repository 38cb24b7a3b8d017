"""Finished work, kept from run to run under a digest of everything that went into it."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from caserec.errors import CaserecError
from caserec.pipeline.files import FileStore
from caserec.pipeline.progress import say
from caserec.storage import pack, unpack

Identity = Mapping[str, Any]  # JSON

_PACKAGE = Path(__file__).parents[1]
# No piece is made by these, so a change to a chart or a command need not cost a study its fits.
_ONLOOKERS = ("cli", "flows", "imrl", "operations", "report", "server", "tracking")


@cache
def source_digest(package: Path) -> str:
    """Of the code that makes pieces. What sql/ does shows in the dataset's digest."""
    digest = hashlib.sha256()
    for name in sorted(file.relative_to(package).as_posix() for file in package.rglob("*.py")):
        if name.partition("/")[0] not in _ONLOOKERS:
            digest.update(json.dumps([name, (package / name).read_text("utf-8")]).encode())
    return digest.hexdigest()


@dataclass(frozen=True)
class Piece:
    values: dict[str, Any]
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Pieces:
    store: FileStore
    dataset: str  # a digest of the cleaned rows, their split and the item features

    def name(self, identity: Identity) -> str:
        inputs = json.dumps([source_digest(_PACKAGE), identity], sort_keys=True)
        return f"{self.dataset}/{hashlib.sha256(inputs.encode()).hexdigest()[:32]}"

    def get(self, identity: Identity) -> Piece | None:
        file = self.store.get(self.name(identity))
        if file is None:
            return None
        os.utime(file)  # `caserec expire` goes by the last use
        try:
            return Piece(*unpack(file.read_bytes())[:2])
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
