"""Write an impression log from SARDINE, a simulator by other authors (NAVER; `sardine-rec` on PyPI).

    pip install sardine-rec pyarrow
    python benchmarks/sardine_logs.py sardine.parquet

The users and their clicks are SARDINE's, unchanged; only the logging policy is ours. Its episodes share
no clock, so the log has no timestamps: within a user, row order is time.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import gymnasium
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import sardine  # noqa: F401  (registers its environments)

ENVIRONMENT = "sardine/SlateTopK-Uncertain-v0"
SLATES_PER_USER = (2, 10)
RANDOM_SHARE = 0.1
EMBEDDING_NOISE = 0.2
PERSONALISATION = 5.0


class LoggingPolicy:
    """Favours a long-tailed set of promoted items and those like the user's clicks; never repeats itself."""

    def __init__(self, embeddings: np.ndarray, slate_size: int, rng: np.random.Generator) -> None:
        self._rng, self._slate_size = rng, slate_size
        self._embeddings = embeddings + rng.normal(0, EMBEDDING_NOISE, embeddings.shape)
        self._log_promotion = -np.log(rng.permutation(len(embeddings)) + 10)

    def slate(self, shown: list[int], clicked: list[int], is_random: bool) -> np.ndarray:
        scores = self._rng.gumbel(size=len(self._embeddings))
        if not is_random:
            scores += self._log_promotion
            if clicked:
                scores += PERSONALISATION * self._embeddings @ self._embeddings[clicked].mean(0)
            scores[shown] = -np.inf
        return np.argsort(-scores)[: self._slate_size]


def impressions(users: int, seed: int) -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(seed)
    simulator = gymnasium.make(ENVIRONMENT).unwrapped
    policy = LoggingPolicy(simulator.item_embedd, simulator.slate_size, rng)
    for user in range(users):
        # `reset` shows a slate of its own. It is not logged, like a visit from before the log began.
        simulator.reset(seed=int(rng.integers(2**63)))
        shown: list[int] = []
        clicked: list[int] = []
        for step in range(rng.integers(*SLATES_PER_USER, endpoint=True)):
            is_random = rng.random() < RANDOM_SHARE
            slate = policy.slate(shown, clicked, is_random)
            clicks = simulator.step(slate)[0]["clicks"]
            shown.extend(slate)
            clicked.extend(slate[clicks == 1])
            for item, click in zip(slate, clicks, strict=True):
                yield {
                    "user_id": f"u{user}",
                    "item_id": f"i{item}",
                    "clicked": int(click),
                    "slate_id": f"u{user}-{step}",
                    "is_random": is_random,
                }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path, help="the Parquet file to write")
    parser.add_argument("--users", type=int, default=5_000, help="each sees 60 impressions on average")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    table = pa.Table.from_pylist(list(impressions(arguments.users, arguments.seed)))
    pq.write_table(table, arguments.out)
    print(f"Wrote {arguments.out}: {len(table):,} impressions.")


if __name__ == "__main__":
    main()
