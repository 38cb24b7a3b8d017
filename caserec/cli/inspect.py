"""`caserec inspect`."""

import json
import tempfile
from pathlib import Path

import click

from caserec.cli.options import settings_option

_NEW_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command()
@click.argument("logs", nargs=-1, required=True)
@click.option("--random-logs", multiple=True, help="Logs of randomly exposed impressions.")
@click.option("--json", "as_json", is_flag=True, help="Print the profile as one JSON object.")
@click.option("--out", type=_NEW_FILE, help="Write the cleaned rows, in order, to this Parquet file.")
@click.option(
    "--dropped", type=_NEW_FILE, help="Write every dropped row's file, line and reason to this CSV."
)
@click.option("--seed", default=0, show_default=True, help="Seeds the order within slates.")
@settings_option
def inspect(
    logs: tuple[str, ...],
    random_logs: tuple[str, ...],
    as_json: bool,
    out: Path | None,
    dropped: Path | None,
    seed: int,
    settings_file: Path | None,
) -> None:
    """Show what ingest makes of LOGS: files, globs, folders or s3:// addresses."""
    from caserec.config.load import load_settings
    from caserec.logs import ingest
    from caserec.logs.report import describe

    with tempfile.TemporaryDirectory(prefix="caserec-") as folder:
        profile = ingest(
            logs,
            Path(folder),
            load_settings(settings_file).logs,
            random_logs=random_logs,
            seed=seed,
            for_training=False,
            rows_file=out,
            dropped_file=dropped,
        )
    click.echo(json.dumps(profile, indent=2) if as_json else describe(profile))
    if profile["dropped"] and not (as_json or dropped):
        click.echo("\nTo list every dropped row, add --dropped dropped.csv")
