"""IMRL: a recommender that learns long-term reward by interaction."""

from importlib.util import find_spec

from caserec.errors import require


def require_extra() -> None:
    require(
        find_spec("stable_baselines3"),
        "Training IMRL needs Stable-Baselines3. In the clone, run: pip install -e '.[imrl]'",
    )
