"""`caserec refresh`, `status`, `rollback` and `expire`."""

import json
import sys
from dataclasses import replace
from typing import Any

import click

from caserec.cli.model_options import chosen_settings, items_option, logs_option, model_options


@click.command()
@logs_option
@items_option
@model_options
def refresh(**options: Any) -> None:
    """Give the champion new trends and new items, without retraining.

    The logs may be the whole history, only the newest rows, or anything between.
    """
    settings = chosen_settings(**options)
    from caserec.operations.refresh import refresh

    click.echo(refresh(settings).summary)


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@model_options
def status(as_json: bool, **options: Any) -> None:
    """Show the champion, its age and the last runs. Exit with 1 if it is stale."""
    settings = chosen_settings(**options)
    from caserec.operations.status import status

    found = status(settings)
    click.echo(json.dumps(found.to_json(), indent=2) if as_json else found.describe())
    sys.exit(1 if found.stale else 0)


@click.command()
@logs_option
@items_option
@model_options
def rollback(**options: Any) -> None:
    """Reject the champion, and return to the one before it.

    With --logs, that one is refreshed before it goes live.
    """
    settings = chosen_settings(**options)
    from caserec.operations.rollback import rollback

    click.echo(rollback(settings, refresh_first=bool(options["logs"])))


@click.command()
@click.option("--keep-days", type=click.FloatRange(min=0), help="Default: operations.keep_days, which is 14.")
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@model_options
def expire(keep_days: float | None, dry_run: bool, **options: Any) -> None:
    """Delete old versions, old runs' data and unused study pieces.

    The champion, its predecessor and runs in progress always stay.
    """
    settings = chosen_settings(**options)
    if keep_days is not None:
        settings = replace(settings, operations=replace(settings.operations, keep_days=keep_days))
    from caserec.operations.expiry import expire

    click.echo(str(expire(settings, dry_run)))
