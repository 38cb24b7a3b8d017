from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
import torch

from caserec.config.load import resolve_settings
from caserec.dataset import TEST
from caserec.evaluation import metrics
from caserec.evaluation.cases import Cases
from caserec.evaluation.ranking import rank_cases
from caserec.models.reranker import mix_exposures
from caserec.pipeline import fitting
from caserec.pipeline.experiment import Experiment
from caserec.serving.recommender import SHORTLIST, visible
from tests import synthetic

ITEMS, SHELF = 110, 10
# A network that learns next to nothing, so that only the reranker can find the rule.
IDLE = {"width": 8, "layers": 1, "steps": 8, "epochs": 1, "learning_rate": 1e-6, "spectral_start": False}


@cache
def experiment():
    """Training users are shown anything. Held-out users see only one shelf, which is a tag."""
    rng, users, length = np.random.default_rng(0), 1500, 6
    shelved = (
        rng.integers(ITEMS // SHELF, size=(users, 1)) * SHELF
        + rng.random((users, SHELF)).argsort()[:, :length]
    )
    item = np.where(np.arange(users)[:, None] % 10 < 8, rng.integers(ITEMS, size=(users, length)), shelved)
    dataset = synthetic.dataset_of(item, rng.random(item.shape) < 0.8, ITEMS, timed=False)
    features = {
        "item_id": dataset.items.ids,
        "tags": [[f"shelf={code // SHELF}"] for code in range(ITEMS)],
        "numbers": rng.random((ITEMS, 2)).tolist(),
        "vector": pa.array([[]] * ITEMS, pa.list_(pa.float32())),
    }
    return Experiment(replace(dataset, features=pa.table(features)), resolve_settings({"recommender": IDLE}))


@cache
def fitted():
    return fitting.blended(experiment(), fitting.pretrain(experiment(), None), allowed_loss=0.5)


def few_requests():
    ((_, requests, snapshot),) = experiment().test.sample(20).periods()
    return requests, snapshot


def test_it_finds_the_items_that_share_a_tag_with_the_history():
    without = fitted().copy("without")
    without.network.reranker = None
    cases = experiment().test.select(experiment().test.requests.histories.lengths > 0)
    found, before = (
        metrics.recall(rank_cases(m.recommender, cases).rank, 10).mean() for m in (fitted(), without)
    )
    assert found > 0.9 > before + 0.2


def test_a_list_past_the_shortlist_is_whole_sorted_and_starts_as_a_short_one():
    requests, snapshot = few_requests()
    recommender = replace(fitted().recommender, hide_seen="nothing")
    whole = recommender.recommend(requests, snapshot, ITEMS)
    assert (np.sort(whole.items) == np.arange(ITEMS)).all()
    assert (np.diff(whole.scores) <= 0).all()
    for k in (1, SHORTLIST, SHORTLIST + 1):
        np.testing.assert_array_equal(recommender.recommend(requests, snapshot, k).items, whole.items[:, :k])


def test_a_candidate_scores_as_it_does_in_a_list_whatever_the_other_candidates():
    requests, snapshot = few_requests()
    lists = fitted().recommender.recommend(requests, snapshot, 8, with_chances=True)
    named = (np.arange(len(requests)).repeat(2), lists.items[:, [7, 2]].ravel())
    pairs = fitted().recommender.recommend(requests, snapshot, 3, named)
    np.testing.assert_allclose(pairs.scores[:, :2], lists.scores[:, [2, 7]], atol=1e-4)
    assert np.isneginf(pairs.scores[:, 2]).all()
    chances = fitted().recommender.click_probability(requests, lists.items, snapshot)
    np.testing.assert_allclose(lists.chances, chances, atol=1e-6)


def test_its_features_ignore_the_answer_and_everything_later():
    run = experiment()
    row = run.test.rows[np.argmax(run.test.requests.histories.lengths == 3)]
    histories, later = (
        run.dataset.histories,
        (np.arange(len(run.dataset.split)) >= row) & (run.dataset.split == TEST),
    )
    changed = replace(histories, item=np.where(later, 0, histories.item), clicked=histories.clicked ^ later)

    def features(each):
        ((_, requests, snapshot),) = Cases(each.replay, np.array([row])).periods()
        reading = fitted().network.read(visible(requests, snapshot.items), snapshot)
        return reading.features(np.arange(ITEMS)[None], torch.zeros(1, ITEMS))

    assert torch.equal(features(run), features(replace(run, dataset=replace(run.dataset, histories=changed))))


def test_a_stored_reranker_gives_the_same_lists():
    assert fitted().network.reranker.counterfactual_share > 0
    before, after = (
        m.recommender.recommend(*few_requests(), 10) for m in (fitted(), fitted().copy("loaded"))
    )
    np.testing.assert_array_equal(after.scores, before.scores)


def test_mixed_exposure_orders_the_rarely_shown_by_their_click_rate():
    logged, uniform = torch.tensor([0.9, 1e-4, 1e-6]), torch.tensor([0.1, 0.2, 0.3])
    mixed = mix_exposures(logged.log(), uniform.log(), 0.25).exp()
    assert mixed.tolist() == pytest.approx([0.7, 0.050075, 0.07500075], rel=1e-5)
