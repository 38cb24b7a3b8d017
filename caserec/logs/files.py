"""Finds the files that paths, globs, folders and s3:// addresses stand for."""

import glob
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import pyarrow as pa
from fsspec.utils import glob_translate
from pyarrow import fs

from caserec.errors import CaserecError, require

_CODECS = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}
# What writers leave beside their data: _SUCCESS, .part.crc, _temporary/ and the like.
_NOT_DATA = re.compile(r"(^|/)([._][^/=]*(/|$)|(README|LICENSE)[^/]*$)|\.(tmp|crc)$")
_DAY_KEY = re.compile(r"dt|ds|(\w+_)?(date|day)")


@dataclass(frozen=True)
class LogFile:
    name: str  # as shown to the user
    filesystem: fs.FileSystem
    path: str
    size: int
    modified_ns: int

    def open(self) -> pa.NativeFile:
        """The file's bytes, decompressed."""
        return self.filesystem.open_input_stream(self.path, compression=self.codec)

    @property
    def codec(self) -> str | None:
        return _CODECS.get(PurePosixPath(self.path).suffix.lower())

    def lacks_last_newline(self) -> bool:
        with self.filesystem.open_input_file(self.path) as stream:
            return not set(stream.read_at(2, max(self.size - 2, 0))) & set(b"\r\n")  # two bytes, for UTF-16

    @property
    def partition(self) -> dict[str, str]:
        """The key=value folders above the file."""
        pairs = (folder.partition("=") for folder in self.path.split("/")[:-1])
        return {key: unquote(value) for key, equals, value in pairs if key and equals}

    def may_hold(self, first: date, last: date) -> bool:
        """False if the file's partition lies outside these days."""
        keys = {key.lower(): value for key, value in self.partition.items()}
        parts = [keys.get(key, "") for key in ("year", "month", "day")]
        for key, value in keys.items():
            if _DAY_KEY.fullmatch(key) and (found := re.match(r"(\d{4})-?(\d\d)-?(\d\d)", value)):
                parts = list(found.groups())
        known = next((count for count, part in enumerate(parts) if not part.isdecimal()), 3)
        return first.timetuple()[:known] <= tuple(map(int, parts[:known])) <= last.timetuple()[:known]


def is_date_key(key: str) -> bool:
    return bool(_DAY_KEY.fullmatch(key.lower())) or key.lower() in ("year", "month", "hour")


def find_files(patterns: Sequence[str]) -> list[LogFile]:
    """Every matched file once, sorted by name."""
    found: dict[str, LogFile] = {}
    for pattern in map(str, patterns):
        try:
            files = _on_s3(pattern) if pattern.startswith("s3://") else _on_disk(pattern)
        except OSError as error:
            raise CaserecError(f"Cannot list {pattern}: {error}") from None
        require(files, f"No file matches {pattern}.")
        found |= {file.path: file for file in files}
    return [found[path] for path in sorted(found, key=_natural_order)]


def source_signature(logs: Sequence[str]) -> str:
    """Changes when a matched file is added, removed or written to. Opens none of them."""
    listing = [(file.path, file.size, file.modified_ns) for file in find_files(logs)]
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def _natural_order(path: str) -> tuple[list[str | int], str]:
    """Puts part-2 before part-10, which matters where row order is time."""
    parts = re.split(r"([0-9]+)", path)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path


def _on_disk(pattern: str) -> list[LogFile]:
    literal = Path(pattern).expanduser()
    if literal.exists():
        root, matches = literal, [literal]
    else:
        root = next(folder for folder in literal.parents if not glob.has_magic(str(folder)))
        matches = [Path(match) for match in glob.glob(str(literal), recursive=True)]  # noqa: PTH207
    paths = [path for match in matches for path in (_below(match) if match.is_dir() else [match])]
    disk = fs.LocalFileSystem()
    return [
        LogFile(str(path), disk, os.path.abspath(path), path.stat().st_size, path.stat().st_mtime_ns)  # noqa: PTH100
        for path in paths
        if path.is_file() and (path == root or not _NOT_DATA.search(path.relative_to(root).as_posix()))
    ]


def _below(folder: Path) -> Iterator[Path]:
    """Unlike rglob, this follows links to folders, and does not pass over one that it may not read."""
    for path in folder.iterdir():
        yield from _below(path) if path.is_dir() else [path]


def _on_s3(address: str) -> list[LogFile]:
    pattern = address.removeprefix("s3://").rstrip("/")
    if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        store = fs.S3FileSystem(endpoint_override=endpoint)
    else:
        store, _ = fs.FileSystem.from_uri("s3://" + pattern.partition("/")[0])  # finds the bucket's region
    entries = [store.get_file_info(pattern)]
    if not entries[0].is_file:
        root = re.sub(r"/[^/]*[*?\[].*", "", pattern)
        wanted = re.compile(f"{glob_translate(pattern)}|{glob_translate(pattern + '/**')}")
        entries = [
            entry
            for entry in store.get_file_info(fs.FileSelector(root, recursive=True, allow_not_found=True))
            if entry.is_file and wanted.match(entry.path) and not _NOT_DATA.search(entry.path[len(root) :])
        ]
    return [LogFile(f"s3://{entry.path}", store, entry.path, entry.size, entry.mtime_ns) for entry in entries]
