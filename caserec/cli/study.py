"""`caserec study`: the study flow, from an installed package, in any folder."""

from typing import Any

from caserec.cli.run import run_flow, run_options


@run_options
def study(**options: Any) -> None:
    """Tune and compare every model, as the CaseRec paper does. Run it again to carry on after a stop."""
    run_flow("study", **options)
