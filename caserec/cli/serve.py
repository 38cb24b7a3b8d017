"""`caserec recommend` and `caserec serve`."""

import os
from pathlib import Path
from typing import Any

import click

from caserec.cli.model_options import chosen_settings, logs_option, model_options


@click.command()
@logs_option
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A .parquet or .csv file."
)
@click.option(
    "-k", "--k", default=10, show_default=True, type=click.IntRange(min=1), help="Items for each user."
)
@click.option("--now", help="An ISO time. Default: that of the model's latest snapshot.")
@model_options
def recommend(out: Path, k: int, now: str | None, **options: Any) -> None:
    """Write the champion's top k for every user of a log."""
    from caserec.serving.times import parse_time

    settings, time = chosen_settings(**options), parse_time(now) if now else None
    from caserec.operations.recommend import recommend

    click.echo(recommend(settings, out, k, time))


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The server has no authentication.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option(
    "--poll-seconds",
    default=10.0,
    show_default=True,
    type=click.FloatRange(min=0.1),
    help="How often to look for a new champion or snapshot.",
)
@click.option("--wait", is_flag=True, help="Start even with no champion, and answer 503 until there is one.")
@model_options
def serve(host: str, port: int, poll_seconds: float, wait: bool, **options: Any) -> None:
    """Serve the champion over HTTP, and follow it as it changes."""
    # A request is hundreds of small operations, and threads that meet at each one only add to its latency.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    settings = chosen_settings(**options)
    from caserec.server.process import serve

    serve(settings, host, port, poll_seconds, wait)
