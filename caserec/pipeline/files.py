"""Files too large for a step's artifacts, or needed by its next attempt."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

KEPT = "_kept"  # in the study flow's datastore, beside its runs: the pieces that they share


class FileStore(Protocol):
    """A flow run's share of the datastore. Any step, in any container, can read what another put."""

    def put(self, name: str, file: Path) -> None:
        """Store the file, which may be moved away. A reader gets all of it or none."""

    def get(self, name: str) -> Path | None:
        """A local file that lasts as long as the process, or None if nothing has that name."""


@dataclass(frozen=True)
class FolderStore:
    folder: Path

    def put(self, name: str, file: Path) -> None:
        target = self.folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        Path(shutil.move(file, target.with_name(f"{target.name}.part"))).replace(target)

    def get(self, name: str) -> Path | None:
        return self.folder / name if (self.folder / name).exists() else None
