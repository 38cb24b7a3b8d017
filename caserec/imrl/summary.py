"""What an IMRL run prints at its end: the report's tables, as text."""

import textwrap
from typing import Any

from tabulate import tabulate

from caserec.pipeline.summary import with_interval
from caserec.report.imrl import Section, outcome, sections


def summarise(results: dict[str, Any]) -> str:
    parts = [*map(_written, sections(results)), textwrap.fill(outcome(results), 110)]
    return "\n\n".join(
        [*parts, "Next, for the curves and the report: mlflow ui (then choose Model training)"]
    )


def _written(section: Section) -> str:
    rows = [
        [
            row.name,
            *(with_interval(row.estimates[key]) if key in row.estimates else "" for key in section.columns),
        ]
        for row in section.rows
    ]
    table = tabulate(rows, ["", *section.columns], disable_numparse=True)
    return f"{textwrap.fill(f'{section.title}. {section.note}', 110)}\n\n{table}"
