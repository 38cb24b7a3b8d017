"""Groups files that read alike, and offers each group to SQL as the view `shaped`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import astuple, dataclass

from caserec.config.logs import LogSettings
from caserec.errors import require
from caserec.logs.columns import map_columns, names_in_settings, plain, usual_names, words
from caserec.logs.database import Database
from caserec.logs.formats import known_formats
from caserec.logs.reader import Part, Reader


@dataclass(frozen=True)
class Source:
    where: str  # for messages
    format: str | None  # None for a log in one of the three general shapes
    header: list[str]
    mapping: dict[str, str]
    files: int
    random: bool
    event: str | None  # what the files' names say that they hold


def open_sources(
    database: Database, reader: Reader, random_paths: Collection[str], settings: LogSettings
) -> Iterator[Source]:
    """Each source is `shaped` until the next one is taken."""
    known = usual_names() | names_in_settings(settings)
    parts = reader.parts(known)
    shared = posixpath.commonprefix([file.path for file in reader.files]).rpartition("/")[0]
    for random in (False, True):
        chosen = [part for part in parts if (part.file.path in random_paths) == random]
        if settings.query and chosen:
            yield _query_source(database, reader, chosen, random, settings)
            continue
        groups = defaultdict(list)
        for part in chosen:
            groups[part.schema, _event_in_name(part.file.path.removeprefix(shared), settings)].append(part)
        for (_, event), group in groups.items():
            where, name, header = group[0].file.name, *_shape(database, reader, group, known, settings)
            yield Source(where, name, header, map_columns(header, settings, where), len(group), random, event)


def register_whole(database: Database, reader: Reader, parts: Sequence[Part], name: str) -> None:
    """Makes a view of every named column of these files, matched by name."""
    groups = defaultdict(list)
    for part in parts:
        groups[part.schema].append(part)
    for number, (schema, group) in enumerate(groups.items()):
        names = {position: column for position, column in enumerate(schema.names) if column}
        database.connection.register(f"{name}_{number}", reader.stream(group, names))
    database.view(name, " UNION ALL BY NAME ".join(f"FROM {name}_{number}" for number in range(len(groups))))


def _shape(
    database: Database, reader: Reader, group: list[Part], known: set[str], settings: LogSettings
) -> tuple[str | None, list[str]]:
    """Reads only the columns that can matter. Returns the format's name and the columns to choose from."""
    header = group[0].schema.names
    public = next((public for public in known_formats() if public.has_columns(header)), None)
    spelling = {plain(name): name for name in public.columns} if public else {}
    wanted = spelling.keys() | names_in_settings(settings) if public else known
    names = {at: spelling.get(plain(name), name) for at, name in enumerate(header) if plain(name) in wanted}
    # SQL ignores case in names, so it would take `User` for a mapped `user`.
    mapped = {name.casefold(): name for name in astuple(settings.columns) if name in names.values()}
    names = {at: name for at, name in names.items() if mapped.get(name.casefold(), name) == name}
    database.connection.register("source", reader.stream(group, names))
    database.view("shaped", public.query if public else "FROM source")
    return (public.name, list(database.types("shaped"))) if public else (None, header)


def _query_source(
    database: Database, reader: Reader, parts: list[Part], random: bool, settings: LogSettings
) -> Source:
    register_whole(database, reader, parts, "all_files")
    database.run("read/logs_for_query", file_names=[file.name for file in reader.files])
    where = "the result of logs.query"
    with reader.explaining_errors(where):
        database.connection.execute(f"CREATE OR REPLACE TABLE queried AS {settings.query}")
    header = list(database.types("queried"))
    # Rows that lost their origin are numbered as the lines of one more file.
    numbered = f"SELECT *, origin_of({len(reader.files)}, rowid + 1) AS _origin FROM queried"
    database.view("shaped", "FROM queried" if "_origin" in header else numbered)
    mapping = map_columns(header, settings, where)
    require(
        "time" in mapping
        or "_origin" in header
        or re.search(r"order\s+by", str(settings.query), re.IGNORECASE),
        "With no time, row order is time, and a query may lose it. Select _origin too in logs.query.",
    )
    return Source(where, "query", header, mapping, len(parts), random, None)


def _event_in_name(path: str, settings: LogSettings) -> str | None:
    """clicks/day1.csv and day1_clicks.csv hold clicks. The name nearest to the file decides."""
    events = [*settings.impression_events, *(kind.name for kind in settings.feedback), *settings.click_events]
    for name in reversed(path.split("/")):
        spoken = f" {' '.join(words(name))} "
        for event in events:
            if any(f" {' '.join(words(event))}{plural} " in spoken for plural in ("", "s")):
                return event
    return None
