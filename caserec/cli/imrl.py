"""`caserec imrl`: the IMRL flow, from an installed package, in any folder."""

from typing import Any

import click

from caserec.cli.run import run_flow, run_options
from caserec.imrl import require_extra


@run_options
@click.option("--users", help="A file of user features.")
@click.option("--env", help="In place of logs: a Gymnasium ID, module:ID or module:Class.")
def imrl(**options: Any) -> None:
    """Train a recommender by interaction, with a simulator of the logs' users or in an environment."""
    require_extra()
    run_flow("imrl", **options)
