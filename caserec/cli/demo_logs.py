"""`caserec demo-logs`: write a demo world's impressions to a file."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from caserec.errors import CaserecError, require

if TYPE_CHECKING:
    import pyarrow as pa

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("demo-logs")
@click.argument("out", type=_FILE)
@click.option("--kind", default="feed", show_default=True, help="feed, sparse (a shop), news or tiring.")
@click.option("--users", type=int, help="How many users. The default depends on the kind.")
@click.option("--items", type=int, help="The size of the catalogue. The default depends on the kind.")
@click.option("--impressions", type=int, help="How many rows. The default depends on the kind.")
@click.option("--seed", default=0, show_default=True, help="The same seed and sizes give the same log.")
@click.option("--items-out", type=_FILE, help="Also write the items' features to this Parquet file.")
def demo_logs(
    out: Path,
    kind: str,
    users: int | None,
    items: int | None,
    impressions: int | None,
    seed: int,
    items_out: Path | None,
) -> None:
    """Write a synthetic impression log to the Parquet file OUT."""
    import pyarrow.compute as pc

    from caserec.demo import World

    for path in filter(None, [out, items_out]):
        require(
            path.suffix == ".parquet", f"{path} would hold Parquet. Give it a name that ends in .parquet."
        )
    require(
        items_out is None or items_out.resolve() != out.resolve(),
        f"--items-out would overwrite the log, {out}. Name another file.",
    )
    world = World(kind, users, items, impressions, seed)
    logs = world.logs()
    _write(logs, out)
    click.echo(
        f"Wrote {out}: {len(logs):,} impressions, {pc.sum(logs['clicked']).as_py():,} clicks, "
        f"{len(logs['user_id'].unique()):,} users, {len(logs['item_id'].unique()):,} items shown."
    )
    command = ["caserec", "run", "--logs", str(out)]
    if items_out:
        features = world.item_features()
        _write(features, items_out)
        click.echo(f"Wrote {items_out}: features of {len(features):,} items.")
        command += ["--items", str(items_out)]
    click.echo(f"Next: {shlex.join(command)}")


def _write(table: "pa.Table", path: Path) -> None:
    import pyarrow.parquet as pq

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, path)
    except OSError as error:
        raise CaserecError(f"Cannot write {path}: {error}. Choose another place.") from None
