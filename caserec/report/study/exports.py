"""A study's table as CSV, Markdown or LaTeX. Its cells hold only our own names and numbers."""

import csv
import io

from tabulate import tabulate

from caserec.report.study.tables import Table
from caserec.report.tables import Cell, Figure


def as_csv(table: Table) -> str:
    """A figure takes three columns: its value and its interval's ends."""
    wide = [any(isinstance(cell, Figure) for cell in column) for column in zip(*table.rows, strict=True)]
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(
        name + suffix
        for name, is_wide in zip(table.header, wide, strict=True)
        for suffix in (("", " low", " high") if is_wide else ("",))
    )
    for row in table.rows:
        writer.writerow(
            part for cell, is_wide in zip(row, wide, strict=True) for part in _parts(cell, is_wide)
        )
    return stream.getvalue()


def _parts(cell: Cell, is_wide: bool) -> list[str | None]:
    if isinstance(cell, Figure):
        return [
            f"{number:.6g}"
            for number in (cell.estimate["value"], cell.estimate["low"], cell.estimate["high"])
        ]
    return [cell] * (3 if is_wide else 1)


def as_markdown(table: Table) -> str:
    return f"{table.title}\n\n{_laid_out(table, 'github')}\n\n{_note(table)}\n"


def as_latex(table: Table) -> str:
    """A tabular for the package booktabs, to put in a float of one's own."""
    return f"% {table.title}. {_note(table)}\n{_laid_out(table, 'latex_booktabs')}\n"


def _note(table: Table) -> str:
    has_figures = any(isinstance(cell, Figure) for row in table.rows for cell in row)
    return table.note + " ± is half the width of the 95% interval over users." * has_figures


def _laid_out(table: Table, style: str) -> str:
    rows = [list(map(_text, row)) for row in table.rows]
    return tabulate(rows, list(table.header), style, disable_numparse=True)


def _text(cell: Cell) -> str:
    if not isinstance(cell, Figure):
        return cell or ""
    estimate = cell.estimate
    return f"{estimate['value']:.4f} ±{(estimate['high'] - estimate['low']) / 2:.4f}{cell.mark}"


FORMATS = {"csv": as_csv, "md": as_markdown, "tex": as_latex}
