"""`caserec download`."""

import shlex
from pathlib import Path

import click


@click.command()
@click.argument(
    "name", type=click.Choice(["kuairand", "tenrec", "zhihurec", "mind", "ebnerd"], case_sensitive=False)
)
@click.option("--to", "folder", type=click.Path(file_okay=False, path_type=Path), help="[default: data/NAME]")
@click.option("--url", help="A mirror of the makers' archive. The checksum still has to match.")
def download(name: str, folder: Path | None, url: str | None) -> None:
    """Fetch a public dataset, or say where to ask for it."""
    from caserec.logs import download as datasets

    dataset = datasets.DATASETS[name]
    if not dataset.archive:
        click.echo(f"Get {name} from its makers, under their terms: {dataset.page}")
        click.echo(f"Then: caserec inspect {dataset.logs}")
        return
    folder = folder or Path("data") / name
    click.echo(f"Licence: {dataset.licence}")
    files = datasets.download(url or dataset.archive, dataset.md5, folder)
    click.echo(f"Checksum matches. Wrote {len(files)} files into {folder}.")
    click.echo(f"Next: caserec run --logs {shlex.quote(str(folder / dataset.logs))}")
