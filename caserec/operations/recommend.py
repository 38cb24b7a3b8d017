"""Top-k for every user of a log, a block of users at a time."""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from caserec.config import Settings
from caserec.dataset import Dataset
from caserec.errors import require
from caserec.histories import UNKNOWN
from caserec.logs.files import find_files
from caserec.operations.champion import champion_of, open_registry
from caserec.operations.list_files import check_destination, write_lists
from caserec.operations.reading import log_settings_for, note_on_rejects, read_logs, require_logs
from caserec.serving.recommender import MAX_HISTORY
from caserec.serving.stored import StoredModel
from caserec.serving.tables import LIST_SCHEMA, Predictor
from caserec.tracking.failures import explaining_failures

_BLOCK_ROWS = 2**19  # read and written. The more users share a block, the less its batches are padded.


@explaining_failures()
def recommend(settings: Settings, out: Path, k: int, now: int | None = None) -> str:
    """Write the champion's lists for the users of `settings.inputs`, and say what was written."""
    require_logs(settings)
    check_destination(out)
    logs = find_files([*settings.inputs.log_paths, *settings.inputs.random_log_paths])
    is_input = any(Path(file.path).resolve() == out.resolve() for file in logs)
    require(not is_input, f"{out} is one of the logs. Write it somewhere else.")
    registry = open_registry(settings)
    version = champion_of(registry)
    with tempfile.TemporaryDirectory(prefix="caserec-") as scratch:
        stored = StoredModel(registry.download(version, Path(scratch)))
        predictor = stored.predictor()
        dataset = read_logs(settings, log_settings_for(stored.card, settings.logs), Path(scratch) / "logs")
        marked = write_lists(lists_for(predictor, dataset, k, now), out)
    summary = (
        f"Wrote lists for {len(dataset.users):,} users to {out}, from {registry.name} version {version}."
    )
    if unknown := int((predictor.snapshot.items.encode(dataset.items.ids) == UNKNOWN).sum()):
        summary += (
            f" {unknown:,} of the log's {len(dataset.items):,} items are new to it; see `caserec refresh`."
        )
    if marked:
        summary += f" {marked:,} IDs that a spreadsheet would run got a leading '. Parquet keeps IDs exact."
    return summary + note_on_rejects(dataset)


def lists_for(predictor: Predictor, dataset: Dataset, k: int, now: int | None = None) -> Iterator[pa.Table]:
    codes = predictor.snapshot.items.encode(dataset.items.ids)
    # Every click in the log has happened, whatever `now` is.
    histories = replace(dataset.histories, feedback_time=None).last(MAX_HISTORY)
    rows = np.cumsum(histories.lengths + min(k, len(predictor.snapshot.items)))
    firsts = np.flatnonzero(np.diff(rows // _BLOCK_ROWS, prepend=-1))
    with tqdm(
        total=len(histories), unit=" users", mininterval=0.2 if sys.stderr.isatty() else 15
    ) as progress:
        for first, end in pairwise([*firsts, len(histories)]):
            block = histories.select(slice(first, end)).packed()
            lists = predictor.rank(predictor.requests(replace(block, item=codes[block.item]), now), k)
            yield pa.table(lists | {"user_id": dataset.users.ids.take(first + lists["user_id"])}, LIST_SCHEMA)
            progress.update(len(block))
