"""A scratch DuckDB database that runs the files in sql/."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from caserec.config.logs import LogSettings
from caserec.errors import CaserecError

_PACKAGE = Path(__file__).parents[1]
SQL_FOLDER = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"

# The rest is for Python, the blocks being read, and what DuckDB allocates outside its own limit.
_DUCKDB_SHARE_OF_MEMORY = 0.6


def quoted(name: str) -> str:
    """A column's name as a SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def sql_text(name: str) -> str:
    return (SQL_FOLDER / f"{name}.sql").read_text("utf-8")


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


class Database:
    """Values reach SQL only as variables, so that users' text is never parsed as SQL."""

    def __init__(self, file: str = ":memory:", **config: str) -> None:
        self.connection = duckdb.connect(
            file,
            config={"autoinstall_known_extensions": False, "python_enable_replacements": False, **config},
        )

    def set(self, **variables: Any) -> None:
        for name, value in variables.items():
            self.connection.execute(f"SET VARIABLE {name} = ?", [value])

    def run(self, name: str, **variables: Any) -> duckdb.DuckDBPyConnection:
        """Runs sql/<name>.sql."""
        self.set(**variables)
        return self.connection.execute(sql_text(name))

    def query(self, name: str, **variables: Any) -> duckdb.DuckDBPyRelation:
        """Runs a file that ends in a SELECT, and leaves that to be fetched or streamed."""
        self.set(**variables)
        return self.connection.sql(sql_text(name))

    def rows(self, name: str, **variables: Any) -> list[dict[str, Any]]:
        return self.query(name, **variables).to_arrow_table().to_pylist()

    def row(self, name: str, **variables: Any) -> dict[str, Any]:
        return self.rows(name, **variables)[0]

    def value(self, query: str) -> Any:
        return self.connection.execute(query).fetchall()[0][0]

    def view(self, name: str, query: str) -> None:
        self.connection.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")

    def types(self, table: str) -> dict[str, str]:
        return {name: kind for name, kind, *_ in self.connection.execute(f"DESCRIBE {table}").fetchall()}


@contextmanager
def scratch_database(settings: LogSettings) -> Iterator[Database]:
    with tempfile.TemporaryDirectory(prefix="caserec-") as spill:
        megabytes = int(settings.memory_gb * 1000 * _DUCKDB_SHARE_OF_MEMORY)
        # A table in a file is written once. One that spills from memory is written again at every scan.
        database = Database(f"{spill}/scratch.duckdb", memory_limit=f"{megabytes}MB")
        try:
            _prepare(database, settings)
            yield database
        except duckdb.OutOfMemoryException as error:
            raise CaserecError(
                f"Reading the logs ran out of room ({first_line(error)}). "
                "Raise logs.memory_gb, or point TMPDIR at a larger disk."
            ) from None
        except (OSError, duckdb.IOException) as error:
            raise CaserecError(f"Cannot write the cleaned logs: {first_line(error)}") from None
        finally:
            database.connection.close()


def _prepare(database: Database, settings: LogSettings) -> None:
    pattern = settings.time_format if "%" in (settings.time_format or "") else None
    database.set(
        time_unit=None if pattern else settings.time_format,
        time_pattern=pattern,
        naive_is_utc=settings.timezone == "UTC",
    )
    try:
        database.connection.execute("SET TimeZone = ?", [settings.timezone])
        database.connection.execute("SELECT try_strptime('', ?)", [pattern or "%Y"])
    except duckdb.Error as error:
        raise CaserecError(f"Check logs.timezone and logs.time_format: {first_line(error)}") from None
    # The bar goes to standard output, where it would spoil piped JSON.
    database.connection.execute("SET enable_progress_bar = ?", [sys.stdout.isatty()])
    database.run("scratch")
    database.run("macros")
