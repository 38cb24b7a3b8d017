"""Reads a file of user features, which differs from a file of item features only in its ID column."""

from dataclasses import replace

import pyarrow as pa

from caserec.config.logs import LogSettings
from caserec.errors import CaserecError, require
from caserec.logs.columns import find_column, missing_column, plain, usual_names
from caserec.logs.files import find_files
from caserec.logs.items import read_items
from caserec.logs.reader import Reader


def read_users(path: str, settings: LogSettings) -> pa.Table:
    """`user_id, tags, numbers, vector`, sorted by ID. Where a user is listed twice, the last row counts."""
    columns = replace(settings.columns, item=_id_column(path, settings))
    return read_items(path, replace(settings, columns=columns)).rename_columns({"item_id": "user_id"})


def _id_column(path: str, settings: LogSettings) -> str:
    reader = Reader(find_files([path]), replace(settings, header=()))
    parts = reader.parts(usual_names(["user"]) | {"id", plain(settings.columns.user or "id")})
    require(parts, f"None of {path} can be read.")
    header = [name for name in parts[0].schema.names if name]
    for name in (settings.columns.user, None, "id"):
        if column := find_column("user", header, path, name):
            return column
    raise CaserecError(missing_column("user", header, path))
