from dataclasses import replace

import numpy as np
import pytest

from caserec.config.learning import ModelSettings
from caserec.histories import Histories
from caserec.training.examples import Examples, context_ends
from tests.synthetic import histories_of


def random_histories(seed):
    """Each row's item is its own index, so a batch shows which rows it drew on."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 60, 12)
    rows = lengths.sum()
    opens = rng.random(rows) < rng.choice([0.05, 0.4, 1])
    opens[np.cumsum(lengths) - lengths] = True
    time, clicked = np.cumsum(opens) * 10, rng.random(rows) < 0.3
    return Histories.from_lengths(
        lengths,
        item=np.arange(rows, dtype=np.int32),
        clicked=clicked,
        feedback=clicked.astype(np.uint8),
        opens_slate=opens,
        time=time,
        feedback_time=time + clicked * rng.choice([0, 5, 10, 35], rows),
        target=rng.random(rows) < 0.9,
    )


def epoch(histories, seed=0, **settings):
    examples = Examples(histories, ModelSettings(**{"steps": 6} | settings))
    return [examples.batch(spans) for spans in examples.plan(40, np.random.default_rng(seed))]


def rows_seen(batch, moment):
    window, position = batch.window[moment], batch.position[moment]
    earlier = batch.windows.earlier_item[window][batch.windows.earlier_mask[window]]
    return np.concatenate([earlier, batch.windows.item[window, :position]])


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("settings", [{}, {"tokeniser": "decision", "relabel": True}, {"tokeniser": "click"}])
def test_each_target_comes_once_and_sees_only_its_own_users_past(seed, settings):
    histories = random_histories(seed)
    batches, owner = epoch(histories, seed, **settings), histories.rows()[1]
    wanted = histories.target & (histories.clicked | (settings.get("tokeniser") != "click"))
    assert sorted(np.concatenate([batch.shown for batch in batches])) == np.flatnonzero(wanted).tolist()
    for batch in batches:
        for moment, row in [*enumerate(batch.shown), *zip(batch.click_moment, batch.click_item, strict=True)]:
            seen = rows_seen(batch, moment)
            assert (owner[seen] == owner[row]).all()
            assert (histories.feedback_time[seen] < histories.time[row]).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_target_sees_the_end_of_the_slate_before_it(seed):
    histories = replace(random_histories(seed), feedback_time=None)
    for batch in epoch(histories, seed):
        for moment, row in enumerate(batch.shown):
            if (first := histories.slate_starts()[row]) not in histories.start:
                assert rows_seen(batch, moment)[-1] == first - 1


def test_a_pending_click_holds_back_the_history():
    slates = [[(0, 0)], [(1, 1)], [(2, 0)], [(3, 0)]]
    histories = histories_of(slates, time=[0, 10, 20, 30], feedback_time=[0, 25, 20, 30])
    assert context_ends(histories).tolist() == [0, 1, 1, 3]


def test_relabelling_points_every_slate_at_the_next_click():
    histories = histories_of([[(10, 0)], [(11, 0), (12, 0)], [(13, 0), (14, 1)], [(15, 0)]])
    for relabel, expected in ((False, [(3, 14)]), (True, [(0, 14), (1, 14), (3, 14)])):
        (batch,) = epoch(histories, relabel=relabel, steps=20)
        assert sorted(zip(batch.position[batch.click_moment], batch.click_item, strict=True)) == expected
