"""Requests whose histories start alike share a pass of the network, which must change no answer."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from caserec.config import NEURAL_BASELINES
from caserec.config.learning import Architecture
from caserec.histories import Histories, Requests
from caserec.models.neural import NeuralModel
from caserec.models.windows import continued
from caserec.units import HOUR
from tests.models.test_contract import experiment


def histories(*rows):
    """From strings: a letter is an item, and a capital is a click."""
    text = "".join(rows)
    clicked = np.array([letter.isupper() for letter in text])
    return Histories.from_lengths(
        np.array([len(row) for row in rows]),
        item=np.array([ord(letter.lower()) - ord("a") for letter in text]),
        clicked=clicked,
        feedback=clicked.astype(np.uint8),
        opens_slate=np.ones_like(clicked),
    )


def test_only_a_true_start_of_a_history_that_fits_the_window_is_shared():
    rows = histories("", "a", "aB", "aB", "abc", "abd", "abdc", "abdce", "a")
    assert continued(rows, Architecture(steps=5)).astype(int).tolist() == [1, 1, 1, 0, 0, 1, 0, 0, 0]
    assert not continued(rows, Architecture(tokeniser="decision")).any()
    at_other_times = replace(histories("ab", "abc"), time=np.array([0, 1, 0, 2, 3]))
    assert not continued(at_other_times, Architecture()).any()


@pytest.mark.parametrize("name", ["caserec", *NEURAL_BASELINES])
def test_a_shared_pass_scores_each_request_as_its_own_would(name):
    run = experiment("noise")
    snapshot = run.replay.end_of_training
    torch.manual_seed(0)
    model = NeuralModel.untrained(replace(run.settings.recipe(name), layers=2), run.rewards, snapshot, None)
    whole = "AbCDeFGhIJK"
    rows = histories(*(whole[:length] for length in range(len(whole) + 1)), "B", "Bc")
    rows = replace(rows, time=(rows.rows()[0] - np.repeat(rows.start, rows.lengths)) ** 3 * HOUR)
    requests = Requests(rows, rows.lengths**3 * HOUR)
    together = model.eval().score(requests, snapshot)
    alone = torch.cat([model.score(requests.select([number]), snapshot) for number in range(len(requests))])
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-4)


def test_final_states_are_those_that_training_sees():
    run = experiment("noise")
    snapshot = run.replay.end_of_training
    torch.manual_seed(0)
    model = NeuralModel.untrained(Architecture(heads=4), run.rewards, snapshot, None).eval()
    windows, moments = model.present(Requests(histories("", "a", "aBc", "Dd")), share=True)
    table = model.catalogue(snapshot).table
    assert len(windows.item) == 2
    torch.testing.assert_close(
        model.network.final_states(windows, moments, table), model.network.states(windows, table, moments)
    )
