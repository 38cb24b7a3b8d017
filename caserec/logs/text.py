"""Reads a text file as blocks of whole lines."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import webencodings

from caserec.errors import require
from caserec.logs.files import LogFile
from caserec.logs.limits import MAX_LINE_CHARACTERS

BLOCK_CHARACTERS = 4_000_000
_MAX_LINES_IN_A_CELL = 10_000


@dataclass(frozen=True)
class Block:
    first_line: int  # counted from 1
    lines: int
    data: bytes  # UTF-8; only a file's last line can lack its \n, and that is a block of its own


@contextmanager
def open_text(file: LogFile, encoding: str) -> Iterator[io.TextIOWrapper]:
    """Undecodable bytes become U+FFFD, which harms nothing in an unused column and rejects an ID."""
    require(webencodings.lookup(encoding), f"logs.encoding: {encoding} is not a known encoding.")
    with io.BufferedReader(file.open()) as stream:
        _, found = webencodings.decode(stream.peek(3)[:3], encoding)
        yield io.TextIOWrapper(stream, found.codec_info.name, errors="replace")


def read_blocks(file: LogFile, encoding: str, *, skip: int = 0, quoted: bool = False) -> Iterator[Block]:
    """With `quoted`, a block does not end inside a quoted cell."""
    with open_text(file, encoding) as stream:
        for _ in range(skip):
            stream.readline(MAX_LINE_CHARACTERS)
        line = skip + 1
        while text := stream.read(BLOCK_CHARACTERS):
            rest = stream.readline(MAX_LINE_CHARACTERS)
            too_long = len(text) - text.rfind("\n") + len(rest) > MAX_LINE_CHARACTERS
            require(
                not too_long,
                f"{file.name} has a line of over {MAX_LINE_CHARACTERS:,} characters, "
                f"at or after line {line}. A log has one record a line.",
            )
            text += rest
            if quoted and '"' in text and text.count('"') % 2:
                text += _rest_of_cell(stream)
            whole, newline, unterminated = text.removeprefix("\ufeff").rpartition("\n")
            for part in filter(None, (whole + newline, unterminated)):
                block = Block(line, part.count("\n") or 1, part.encode())
                line += block.lines
                yield block


def _rest_of_cell(stream: io.TextIOWrapper) -> str:
    lines: list[str] = []
    while len(lines) < _MAX_LINES_IN_A_CELL and (line := stream.readline(MAX_LINE_CHARACTERS)):
        lines.append(line)
        if line.count('"') % 2:
            break
    return "".join(lines)
