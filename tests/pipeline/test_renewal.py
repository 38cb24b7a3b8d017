"""What a warm run's catching up renews, and from which rows."""

import pytest
import torch

from caserec.dataset import TRAIN
from caserec.models.reranker import Reranker
from caserec.pipeline import fitting, renewal
from caserec.pipeline.catch_up import catch_up
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.intake import build_dataset
from caserec.training.spectral import initialise_items
from tests.support import tiny_settings, write_small_logs


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("renewal")
    settings = tiny_settings(write_small_logs(folder / "logs.parquet"))
    return Experiment(build_dataset(settings.inputs, settings, folder / "dataset"), settings)


@pytest.fixture(scope="module")
def pretrained(experiment):
    return fitting.pretrain(experiment, None)


@pytest.fixture
def stale(pretrained):
    """With a blend that ranks backwards, and a reranker that gives counterfactual exposure a share."""
    fitted = pretrained.copy("caserec")
    fitted.network.set_blend(-fitted.network.blend.weights)
    fitted.network.set_reranker(Reranker(1))
    fitted.network.reranker.counterfactual_share.fill_(0.5)
    return fitted


@pytest.fixture
def small_fits(monkeypatch):
    monkeypatch.setattr(renewal, "MIN_CLICKS", 50)
    monkeypatch.setattr("caserec.tuning.reranker.MIN_CASES", 50)


def test_a_warm_run_refits_on_just_the_clicks_that_its_network_has_not_seen(
    experiment, stale, small_fits, monkeypatch
):
    dataset, fits = experiment.dataset, []

    def blended(unseen, fitted):
        fits.append((unseen.validation.rows, fitted.network.network.items.table.clone()))
        return fitting.blended(unseen, fitted)

    monkeypatch.setattr(renewal, "blended", blended)
    model, inherited = catch_up(experiment, stale, warm=True).network, stale.network.network.items.table
    ((rows, table),) = fits
    assert set(rows) == {*experiment.validation.rows, *experiment.test.rows}
    assert (dataset.split[rows] != TRAIN).all()
    assert table.equal(inherited) and not model.network.items.table[:5].equal(inherited[:5])
    assert model.blend.weights[0] > 0 > stale.network.blend.weights[0]
    assert len(model.reranker.mean) > 1 and model.reranker.counterfactual_share == 0.5


@pytest.mark.parametrize(
    "limit", ["caserec.pipeline.renewal.MIN_CLICKS", "caserec.tuning.reranker.MIN_CASES"]
)
def test_with_too_few_clicks_the_blend_and_reranker_stay_together(
    experiment, stale, small_fits, monkeypatch, limit
):
    monkeypatch.setattr(limit, 10_000)
    assert renewal.refitted(experiment, stale).pack() == stale.pack()


def test_a_first_run_keeps_the_blend_that_was_evaluated(experiment, stale, small_fits):
    assert catch_up(experiment, stale).network.blend.weights.equal(stale.network.blend.weights)


def test_about_two_older_rows_are_replayed_for_each_new_one(experiment):
    new, rows = experiment.dataset.split != TRAIN, renewal.with_replayed_rows(experiment.dataset)
    assert rows[new].all()
    assert rows[~new].sum() / new.sum() == pytest.approx(2, rel=0.3)


def test_items_move_to_the_factorisation_by_their_share_of_rows_and_keep_their_axes(experiment, pretrained):
    dataset, model = experiment.dataset, pretrained.copy("caserec").network
    vectors = model.network.items.table.data[:-1, : model.architecture.width]
    torch.manual_seed(0)
    initialise_items(model, dataset.histories, dataset.items)
    right = vectors.roll(1, dims=1)  # the same geometry on other axes
    vectors.copy_(right)
    vectors[:2] = 0
    item = model.items.encode(dataset.items.ids)[dataset.histories.item]
    renewal.refactorise_items(model, dataset, item != 0, seed=0)
    assert not vectors[0].any()
    assert (vectors[1:] - right[1:]).norm() < 0.05 * right.norm()
    assert (vectors[1] - right[1]).norm() < 0.2 * right[1].norm()
