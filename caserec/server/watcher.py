"""Keeps the champion loaded. A new one is loaded and tried beside the old, which serves until then."""

import logging
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from caserec.config import Settings
from caserec.errors import CaserecError
from caserec.operations.champion import champion_of, open_registry
from caserec.serving.stored import StoredModel
from caserec.serving.tables import Predictor
from caserec.serving.times import wall_clock
from caserec.tracking.failures import explaining_failures, one_line

_log = logging.getLogger(__name__)
_PATIENCE_AFTER_FAILURE = 6  # so that a broken champion is not downloaded at every look


@dataclass(frozen=True)
class Loaded:
    version: str
    snapshots: dict[str, int]  # as the registry listed them
    predictor: Predictor
    trends_until: int | None


class Watcher:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.loaded: Loaded | None = None  # replaced whole, so a request never sees half of each
        self.problem: str | None = "The champion has not been loaded yet."
        self.last_success = 0

    @explaining_failures()
    def update(self) -> None:
        registry = open_registry(self.settings)
        version = champion_of(registry)
        # Listed before the download, so that a snapshot which arrives during it is noticed next time.
        snapshots = registry.snapshots(version)
        if self.loaded is None or (self.loaded.version, self.loaded.snapshots) != (version, snapshots):
            with tempfile.TemporaryDirectory(prefix="caserec-") as scratch:
                stored = StoredModel(registry.download(version, Path(scratch)))
                predictor, timed = stored.predictor(), stored.card["trained_until"] is not None
            predictor.warm_up()
            self.loaded = Loaded(version, snapshots, predictor, predictor.snapshot.time if timed else None)
            _log.info("Loaded %s version %s with its latest snapshot.", registry.name, version)
        self.problem, self.last_success = None, wall_clock()

    def try_update(self) -> None:
        try:
            self.update()
        except Exception as error:  # whatever it was, the loaded model still works
            problem = str(error) if isinstance(error, CaserecError) else one_line(error)
            if self.problem is None or (self.loaded is None and problem != self.problem):
                _log.warning("%s Trying again in a while.", problem)
            self.problem = problem

    def watch(self, seconds: float, stop: threading.Event) -> None:
        if self.loaded is None:
            self.try_update()
        while not stop.wait(seconds * (_PATIENCE_AFTER_FAILURE if self.problem and self.loaded else 1)):
            self.try_update()
