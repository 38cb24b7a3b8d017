import queue
import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest
import torch

from caserec.pipeline import fitting, rounds
from caserec.threads import in_threads
from caserec.training.loop import train
from caserec.tuning.blend import fit_blend
from tests.models.test_contract import experiment, trend


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


def test_pieces_run_at_once_keep_their_order_and_share_out_the_threads(four_threads):
    both = threading.Barrier(2, timeout=30)
    assert in_threads(lambda piece: (both.wait() < 2, piece, torch.get_num_threads()), "ab") == [
        (True, "a", 2),
        (True, "b", 2),
    ]
    assert torch.get_num_threads() == 4


def test_a_failure_reaches_the_caller_and_gives_the_threads_back(four_threads):
    both = threading.Barrier(2, timeout=30)
    with pytest.raises(ZeroDivisionError):
        in_threads(lambda piece: both.wait() / piece, [1, 0])
    seen = []
    later = threading.Thread(target=lambda: seen.append(torch.get_num_threads()))
    later.start()
    later.join()
    assert seen == [4]


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("job", ["training", "ranking", "blending"])
def test_a_failure_stops_the_pieces_that_are_still_running(four_threads, failure, job):
    run = experiment("noise")
    model = fitting.starting_model(run, run.settings.sasrec, None)
    carry_on = {
        "training": lambda: train(
            model, run.training_data(None, run.settings.sasrec), run.settings.sasrec, 0
        ),
        "ranking": lambda: run.validate(model),
        "blending": lambda: fit_blend(model, run.recommender(model), run.validation),
    }[job]
    started, reported, outcome = threading.Event(), threading.Event(), queue.Queue()

    def work(fails):
        if fails:
            started.wait(30)
            raise failure
        started.set()
        reported.wait(30)
        try:
            outcome.put(carry_on())
        except CancelledError:
            outcome.put("stopped")

    with pytest.raises(failure):
        in_threads(work, [False, True])
    reported.set()
    assert outcome.get(timeout=30) == "stopped"


def test_lists_are_the_same_on_one_thread_and_on_several(four_threads, monkeypatch):
    torch.set_num_threads(1)
    run = experiment("noise")
    recommender = fitting.blended(run, fitting.pretrain(run, trend("noise"))).recommender
    monkeypatch.setattr("caserec.serving.recommender._BATCH_REQUESTS", 16)
    asked = (run.test.requests, run.replay.end_of_training, 5)
    alone = recommender.recommend(*asked, with_chances=True)
    torch.set_num_threads(4)
    shared = recommender.recommend(*asked, with_chances=True)
    assert len(alone.items) > 100
    np.testing.assert_equal(vars(shared), vars(alone))


def test_a_round_trains_the_same_weights_side_by_side_as_in_turn(four_threads):
    torch.set_num_threads(1)
    run, prior = experiment("noise"), trend("noise")
    pretrained = fitting.pretrain(run, prior)
    augmenter = rounds.Augmenter(run, fitting.fit_simulator(run, prior).network, prior)
    generated = augmenter.counterfactuals(pretrained.network, 1)
    outcomes = []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        outcomes.append([model.pack() for model in rounds.train_rounds(augmenter, pretrained, generated)])
    assert outcomes[0] == outcomes[1]
