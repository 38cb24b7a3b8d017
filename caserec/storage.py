"""Models, snapshots and histories as safetensors bytes. Nothing is pickled, and loading runs no code."""

import json
import pkgutil
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import safetensors.numpy
import torch

from caserec.errors import CaserecError, require
from caserec.histories import Histories, Vocabulary
from caserec.models.base import Model, ModelState
from caserec.models.prior import TrendPrior
from caserec.serving.click_probability import Calibration
from caserec.serving.recommender import Recommender
from caserec.trends import Snapshot

FORMAT_VERSION = 1
_MODELS = {
    "neural": "caserec.models.neural:NeuralModel",
    "popularity": "caserec.models.baselines.counting:Popularity",
    "trending": "caserec.models.baselines.counting:Trending",
    "ease": "caserec.models.baselines.ease:Ease",
    "policy": "caserec.models.policy:PolicyModel",
}


def pack(values: Mapping[str, Any], arrays: Mapping[str, np.ndarray], **tables: pa.Table) -> bytes:
    """JSON values, arrays and Arrow tables in one file."""
    header = json.dumps({"format_version": FORMAT_VERSION, **values}).encode()
    entries = {f"array.{name}": np.ascontiguousarray(array) for name, array in arrays.items()}
    for name, table in tables.items():
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        entries[f"table.{name}"] = np.frombuffer(sink.getvalue(), np.uint8)
    entries["values"] = np.frombuffer(header, np.uint8)
    return safetensors.numpy.save({**entries, "checksum": np.array([_checksum(entries)])})


def _checksum(entries: Mapping[str, np.ndarray]) -> int:
    checksum = 0
    for name in sorted(entries):
        checksum = zlib.crc32(entries[name].tobytes(), zlib.crc32(name.encode(), checksum))
    return checksum


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray], dict[str, pa.Table]]:
    try:
        entries = safetensors.numpy.load(data)
    except safetensors.SafetensorError as error:
        raise CaserecError(f"A stored file is damaged: {error}") from None
    require(entries.pop("checksum", None) == _checksum(entries), "A stored file is damaged: wrong checksum")
    values = json.loads(entries.pop("values").tobytes())
    version = values.pop("format_version")
    require(version <= FORMAT_VERSION, f"This was stored in format {version}. Upgrade caserec to open it.")
    arrays, tables = {}, {}
    for key, entry in entries.items():
        kind, name = key.split(".", 1)
        if kind == "array":
            arrays[name] = entry
        else:
            tables[name] = pa.ipc.open_stream(pa.py_buffer(entry)).read_all()
    return values, arrays, tables


def pack_recommender(recommender: Recommender) -> bytes:
    state = recommender.model.state()
    values = {
        "kind": recommender.model.kind,
        "model": state.values,
        "hide_seen": recommender.hide_seen,
        "calibration": recommender.calibration.weights,
    }
    tables = {name: pa.table({"id": vocabulary.ids}) for name, vocabulary in state.vocabularies.items()}
    return pack(values, {name: tensor.numpy() for name, tensor in state.tensors.items()}, **tables)


def unpack_recommender(data: bytes) -> Recommender:
    values, arrays, tables = unpack(data)
    state = ModelState(
        values["model"],
        {name: torch.from_numpy(array) for name, array in arrays.items()},
        {name: Vocabulary(table["id"]) for name, table in tables.items()},
    )
    model: Model = pkgutil.resolve_name(_MODELS[values["kind"]]).restore(state)
    return Recommender(model, values["hide_seen"], Calibration(tuple(values["calibration"])))


def pack_trend(trend: TrendPrior | None) -> bytes:
    return pack({}, {} if trend is None else {name: w.numpy() for name, w in trend.state_dict().items()})


def unpack_trend(data: bytes) -> TrendPrior | None:
    _, arrays, _ = unpack(data)
    if not arrays:
        return None
    trend = TrendPrior().requires_grad_(False)
    trend.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return trend


def pack_snapshot(snapshot: Snapshot) -> bytes:
    arrays = {name: getattr(snapshot, name) for name in ("impressions", "clicks", "first_seen")}
    features = {} if snapshot.features is None else {"features": snapshot.features}
    return pack({"time": snapshot.time}, arrays, items=pa.table({"id": snapshot.items.ids}), **features)


def unpack_snapshot(data: bytes) -> Snapshot:
    values, arrays, tables = unpack(data)
    return Snapshot(
        Vocabulary(tables["items"]["id"]), values["time"], **arrays, features=tables.get("features")
    )


def pack_histories(histories: Histories) -> bytes:
    packed = histories.packed()
    return pack({}, {"lengths": packed.lengths, **packed.columns()})


def unpack_histories(data: bytes) -> Histories:
    _, arrays, _ = unpack(data)
    return Histories.from_lengths(arrays.pop("lengths"), **arrays)
