from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from caserec.config.learning import ModelSettings
from caserec.errors import CaserecError
from caserec.histories import Histories
from caserec.models.windows import Places, cut_windows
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


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("tokeniser", ["impression", "decision"])
def test_serving_cuts_from_arrays_the_window_that_training_cuts_from_tensors(seed, tokeniser):
    histories, settings = (
        random_histories(seed),
        ModelSettings(steps=6, tokeniser=tokeniser, earlier_clicks=3),
    )
    histories = replace(histories, time=histories.time**3, feedback_time=None)
    examples = Examples(histories, settings)
    for cut in examples.plan(40, np.random.default_rng(seed)):
        places, size = Places(*cut.spans.numpy().T[:5]), (cut.shape.positions, cut.shape.earlier)
        from_arrays = cut_windows(histories, places, size, histories.feedback[places.end], settings)
        torch.testing.assert_close(vars(examples.batch(cut).windows), vars(from_arrays))


def test_on_the_cpu_a_mapped_log_is_not_copied():
    histories = random_histories(0)
    for column in histories.columns().values():
        column.flags.writeable = False
    log = Examples(histories, ModelSettings()).log
    for name in ("item", "clicked", "feedback", "time"):
        assert getattr(log, name).data_ptr() == getattr(histories, name).ctypes.data


def test_a_log_too_large_for_the_device_is_explained(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "to", Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(CaserecError, match="does not fit"):
        Examples(random_histories(0), ModelSettings())


def test_with_few_shapes_each_window_length_has_one_and_a_giant_slate_its_own():
    users = [[[(0, 1)]] * length for length in np.random.default_rng(0).integers(1, 40, 400)]
    histories = histories_of(*users, [[(0, 1)] * 3000])
    examples, rng = (
        Examples(histories, ModelSettings(steps=16, earlier_clicks=0), few_shapes=True),
        np.random.default_rng(0),
    )
    shapes = {cut.shape for _ in range(5) for cut in examples.plan(200, rng)}
    assert sorted(shape.positions for shape in shapes if shape.targets == 256) == [4, 8, 12, 16]
    assert all(shape.targets == 256 or shape.targets > 3000 for shape in shapes)
