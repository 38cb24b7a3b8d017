"""Reads a file of item or user features into tags, numbers and a ready-made vector."""

import re
from dataclasses import replace
from typing import Any

import pyarrow as pa

from caserec.config.logs import LogSettings
from caserec.errors import CaserecError, require
from caserec.logs.columns import find_column, missing_column, plain, usual_names, words
from caserec.logs.database import Database, quoted, scratch_database
from caserec.logs.files import find_files
from caserec.logs.reader import LINE_BITS, Reader
from caserec.logs.slates import list_expression
from caserec.logs.sources import register_whole

_CODE_NAME = re.compile(
    r"\b(id|type|tag|category|categorie|cat|code|genre|class|statu|brand|topic|label|group)s?$"
)
_LIST_NAME = re.compile(r"\b(tags?|categories|category|genres?|topics?|labels|keywords|ids)$")
_VECTOR_NAME = re.compile(r"vector|embedding|\bemb\b")
_INDEX_NAME = re.compile(r"(unnamed\d*|index|indexlevel\d+)")
_SCHEMA = pa.schema(
    [
        ("item_id", pa.string()),
        ("tags", pa.list_(pa.string())),
        ("numbers", pa.list_(pa.float32())),
        ("vector", pa.list_(pa.float32())),
    ]
)


def read_items(path: str, settings: LogSettings) -> pa.Table:
    return _read("item", path, settings)


def read_users(path: str, settings: LogSettings) -> pa.Table:
    return _read("user", path, settings).rename_columns({"item_id": "user_id"})


def _read(role: str, path: str, settings: LogSettings) -> pa.Table:
    """A row per ID, in their order. Where an ID is listed twice, its last row counts."""
    chosen = getattr(settings.columns, role)
    reader = Reader(find_files([path]), replace(settings, header=()))
    with scratch_database(settings) as database:
        known = usual_names([role]) | {"id", plain(chosen or "id")}
        parts = reader.parts(known)
        require(parts, f"None of {path} can be read.")
        register_whole(database, reader, parts, "item_files")
        header = [name for name in database.types("item_files") if name != "_origin"]
        key = _id_column(role, chosen, header, path)
        database.view("keyed", f"SELECT *, as_text({quoted(key)}) AS _item FROM item_files")
        with reader.explaining_errors(path):
            rows = database.row("items/rows")["items"]
        for origin, (reason, text) in reader.bad_lines.items():
            file, line = divmod(origin, 1 << LINE_BITS)
            raise CaserecError(f"{reader.files[file].name} line {line}: {reason} ({text[:80]!r}).")
        require(rows, f"{path} has no {role}s.")
        features = [name for name in header if name != key and not _INDEX_NAME.fullmatch(plain(name))]
        return _features(database, features, path)


def _id_column(role: str, chosen: str | None, header: list[str], path: str) -> str:
    key = next(filter(None, (find_column(role, header, path, name) for name in (chosen, None, "id"))), None)
    if key is None:
        raise CaserecError(missing_column(role, header, path))
    return key


def _features(database: Database, features: list[str], path: str) -> pa.Table:
    found: dict[str, dict[str, str]] = {"tags": {}, "numbers": {}, "vector": {}}
    for position, name in enumerate(features):
        database.set(**{f"name_{position}": name})
        if feature := _feature(database, name, f"getvariable('name_{position}')", path):
            found[feature[0]][name] = feature[1]
    require(
        len(found["vector"]) < 2, f"{path} has several columns of vectors: {[*found['vector']]}. Keep one."
    )
    # A model knows its numbers by their place, and a later export may order the columns otherwise.
    found["numbers"] = {name: found["numbers"][name] for name in sorted(found["numbers"], key=plain)}
    tags, numbers, vector = (", ".join(columns.values()) for columns in found.values())
    query = (
        f"SELECT _item AS item_id, flatten([{tags}]::VARCHAR[][]) AS tags, [{numbers}]::FLOAT[] AS numbers, "
        f"{vector or '[]'}::FLOAT[] AS vector FROM item_rows ORDER BY _item"
    )
    return database.connection.sql(query).to_arrow_table().cast(_SCHEMA)


def _feature(database: Database, name: str, name_sql: str, path: str) -> tuple[str, str] | None:
    """Which of the three a column is, and the SQL that makes it so. None for an empty column."""
    column, spoken = quoted(name), " ".join(words(name))
    named_vector, named_list = _VECTOR_NAME.search(spoken), _LIST_NAME.search(spoken)
    named_code = named_list or _CODE_NAME.search(spoken)
    listed = list_expression(database, "item_rows", column, " " if named_vector else ",")
    database.view("feature", f"SELECT {column} AS cell, {listed} AS parts FROM item_rows")
    facts = database.row("items/feature")
    if not facts["filled"]:
        return None
    if not (named_code or named_vector):
        _refuse_doubtful_numbers(facts, f"In {path}, {name!r}")
    if facts["numeric"] and named_code and facts["whole"]:
        return "tags", f"as_tags({name_sql}, list_transform({listed}, lambda part: signed(part)))"
    if facts["numeric"]:
        return "numbers", f"coalesce(feature_number({column}), 'NaN')"
    if facts["numeric_parts"] and (named_vector or (facts["bracketed"] and not facts["whole"])):
        require(
            not facts["stray_part"],
            f"In {path}, a vector in {name!r} holds {facts['stray_part']!r}. Write numbers plainly, as 0.25.",
        )
        require(facts["lengths"] == 1, f"In {path}, the vectors in {name!r} differ in length.")
        return "vector", f"list_transform({listed}, lambda part: feature_number(part))"
    return (
        "tags",
        f"as_tags({name_sql}, {listed if facts['is_list'] or named_list else f'[as_text({column})]'})",
    )


def _refuse_doubtful_numbers(facts: dict[str, Any], column: str) -> None:
    """Read as tags, each of a column's amounts would be a word of its own, with no size or order."""
    as_tags = "If they are labels, end the column's name with _code."
    require(
        not facts["formatted_number"],
        f"{column} holds {facts['formatted_number']!r}. "
        "Write numbers plainly, as 1234.5, and lists of codes as 3|12.",
    )
    require(
        not facts["lone_sign"],
        f"{column} holds only values like {facts['lone_sign']!r}. "
        f"If they are negative numbers, write them as -124. {as_tags}",
    )
    require(
        facts["numeric"] or not facts["word_among_amounts"],
        f"{column} mixes numbers with text such as {facts['word_among_amounts']!r}. "
        f"Leave a cell empty where there is no number. {as_tags}",
    )
