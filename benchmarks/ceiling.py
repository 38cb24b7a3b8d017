"""The most that any model could score on a demo world: NDCG@10 of an oracle that knows all its secrets.

    python benchmarks/ceiling.py sparse news

For each case, the oracle draws slates from the world's own logging policy, as that stood at that moment, and
ranks items by how often they are shown times their true chance of a click.
"""

import copy
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
from logs import experiment_for

from caserec.demo import World
from caserec.demo.journal import Journal, Memory
from caserec.demo.policy import LoggingPolicy
from caserec.demo.world import START
from caserec.evaluation import metrics
from caserec.evaluation.cases import Cases
from caserec.evaluation.ranking import rank_cases
from caserec.pipeline.fitting import fit_baseline
from caserec.serving.recommender import hide_seen
from caserec.serving.top_k import top_k

CASES, DRAWS = 3000, 400


def expected_clicks(world: World, cases: Cases) -> np.ndarray:
    """[cases, the log's items], gathered while the world writes its log again."""
    dataset, waiting = cases.replay.dataset, defaultdict(list)
    for case, (user, time) in enumerate(
        zip(dataset.users.decode(cases.users), cases.requests.now, strict=True)
    ):
        waiting[int(user.removeprefix("u")), time - START].append(case)
    codes, clicks = (
        dataset.items.encode(world._item_ids),
        np.zeros((len(cases), len(dataset.items) + 1), np.float32),
    )
    fewest, most = world._kind.slate_sizes
    slot_is_shown = np.tile(np.minimum((most - np.arange(most)) / (most - fewest + 1), 1), DRAWS)
    remember, choose, asked = Journal.memory, LoggingPolicy.slates, []

    def memory(journal: Journal, users: np.ndarray, times: np.ndarray) -> Memory:
        asked[:] = journal, times
        return remember(journal, users, times)

    def slates(policy: LoggingPolicy, users: np.ndarray, *rest: object) -> np.ndarray:
        journal, times = asked
        twin = copy.copy(policy)
        twin._rng = np.random.default_rng(0)
        for moment in waiting.keys() & zip(users, times, strict=True):
            user, time = (np.full(DRAWS, value) for value in moment)
            drawn = choose(twin, user, np.zeros(DRAWS, bool), remember(journal, user, time))
            shown = np.bincount(drawn.ravel(), slot_is_shown)
            items, one = np.flatnonzero(shown), (user[:1], time[:1])
            chance = world._audience.click_probability(*one, items[None], remember(journal, *one))
            clicks[np.ix_(waiting[moment], codes[items])] = shown[items] * chance
        return choose(policy, users, *rest)

    with patch.object(Journal, "memory", memory), patch.object(LoggingPolicy, "slates", slates):
        world.logs()
    return clicks[:, :-1]


def main(kind: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = experiment_for(kind, Path(), Path(scratch), seed=0)
        cases = run.validation.sample(CASES)
        scores = expected_clicks(World(kind), cases)
        for which, _, snapshot in cases.periods():
            scores[np.ix_(which, snapshot.unknown_items)] = -np.inf
        hide_seen(scores, cases.requests.histories, run.hide_seen)
        oracle = metrics.ndcg(metrics.ranks(*top_k(scores, 11), cases.items), 10).mean()
        trending = metrics.ndcg(rank_cases(fit_baseline(run, "trending").recommender, cases).rank, 10).mean()
    print(f"{kind}: oracle {oracle:.4f}, trending {trending:.4f}, ratio {oracle / trending:.2f}")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        main(name)
