"""The `caserec` command. Each command imports what it needs when it runs, so that help is instant."""

from typing import Any

import click

from caserec import __version__
from caserec.cli.demo_logs import demo_logs
from caserec.cli.download import download
from caserec.cli.imrl import imrl
from caserec.cli.inspect import inspect
from caserec.cli.operate import expire, refresh, rollback, status
from caserec.cli.run import flow, resume, run
from caserec.cli.schedule import schedule
from caserec.cli.serve import recommend, serve
from caserec.cli.study import study
from caserec.errors import CaserecError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CaserecError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands)
@click.version_option(__version__)
def main() -> None:
    """Turn impression logs into an evaluated, registered, servable next-click recommender."""


main.add_command(demo_logs)
main.add_command(download)
main.add_command(expire)
main.add_command(flow)
main.add_command(imrl)
main.add_command(inspect)
main.add_command(recommend)
main.add_command(refresh)
main.add_command(resume)
main.add_command(rollback)
main.add_command(run)
main.add_command(serve)
main.add_command(status)
main.add_command(schedule)
main.add_command(study)
