"""The property that makes each baseline what it is. test_contract.py has what they all share."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from caserec.config import NEURAL_BASELINES, Settings
from caserec.config.baselines import EaseSettings
from caserec.histories import Requests, Vocabulary
from caserec.models.baselines.ease import Ease
from caserec.models.baselines.fearec import band_pass, delay_weights
from caserec.models.content import ContentEncoder
from caserec.models.network import Moments
from caserec.models.neural import NeuralModel
from caserec.models.prior import CLICK, EXPOSURE
from caserec.models.windows import latest_windows
from caserec.training.baselines.dro import worst_case
from caserec.training.baselines.fearec import same_target_partners
from caserec.training.baselines.objectives import objective_for
from caserec.training.baselines.relmf import relevance_loss
from caserec.training.baselines.sqn import action_values
from caserec.training.examples import Examples
from caserec.trends import Snapshot
from tests.synthetic import histories_of

ITEMS = Vocabulary(list("abcdefghij"))
EVERY_ITEM = torch.arange(10), torch.zeros(10)  # as negatives


def clicks(*users):
    return histories_of(*([[(item, 1)] for item in user] for user in users))


class Rig:
    """An untrained baseline, with its objective and all of `histories` as one batch."""

    def __init__(self, name, histories, **changes):
        torch.manual_seed(0)
        sizes = {"width": 8, "steps": 8, "dropout": 0, "rare_impressions": 0}
        self.settings, rng = replace(Settings().recipe(name), **sizes | changes), np.random.default_rng(0)
        model = NeuralModel(self.settings, [0, 1], ITEMS, ContentEncoder.blind(), None)
        self.network, self.histories, examples = model.network, histories, Examples(histories, self.settings)
        self.objective = objective_for(self.settings)(
            model, self.network, self.settings, ITEMS, examples, None, rng
        )
        self.batch = examples.batch(*examples.plan(10**6, rng))

    def table(self):
        return self.network.items(torch.arange(11), torch.zeros(11, 0), torch.zeros(11, 0))

    def states(self, histories, position):
        window = torch.arange(len(histories))
        moments = Moments(window, torch.full_like(window, position), torch.zeros_like(window))
        return self.network.states(latest_windows(histories, self.settings), self.table(), moments)

    def train(self, steps):
        optimiser = torch.optim.Adam(self.network.parameters(), 0.03)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
        for _ in range(steps):
            optimiser.zero_grad()
            self.objective(self.batch, *EVERY_ITEM).backward()
            optimiser.step()
            schedule.step()
        return self

    def first_logits(self, head=CLICK):
        """Of every item, before any click."""
        table, state = self.table(), self.states(self.histories.select(slice(1)), 0)[0]
        return (table.outputs @ self.network.heads[head](state) + table.bias[:, head])[:10].detach()


# A decision transformer is told its return-to-go, which counts later clicks.
@pytest.mark.parametrize("name", [name for name in NEURAL_BASELINES if name != "dt"])
def test_a_state_depends_on_the_clicks_before_it_and_on_neither_later_ones_nor_padding(name):
    rig = Rig(name, clicks([1, 2]))
    alone = rig.states(clicks([1, 2]), 2)[0]
    followed, other, changed = rig.states(clicks([1, 2, 3, 4, 5, 6], [1, 2, 9], [7, 2, 3]), 2)
    torch.testing.assert_close(followed, alone)
    torch.testing.assert_close(other, alone)
    assert not torch.allclose(changed, alone, atol=1e-3)


def test_gru4rec_carries_a_history_forward_in_one_vector():
    rig = Rig("gru4rec", clicks([1, 2]))
    recurrence, vectors, hidden = rig.network.backbone, rig.table().inputs, None
    for item in (4, 1, 7):
        output, hidden = recurrence.gru(recurrence.norm_in(vectors[item])[None], hidden)
    torch.testing.assert_close(rig.states(clicks([4, 1, 7]), 3), recurrence.out(output))


def test_bert4rec_fills_in_a_mask_from_both_sides_and_never_from_the_masked_item():
    rig = Rig("bert4rec", clicks([1, 2]))
    item = torch.tensor([[1, 2, 3], [1, 9, 3], [9, 2, 3], [1, 2, 9]])
    masked = torch.tensor([False, True, False]).expand(4, 3)
    plain, *changed = rig.network.fill_in(item, masked, torch.full((4,), 3), rig.table())[:, 1]
    assert [torch.allclose(state, plain, atol=1e-5) for state in changed] == [True, False, False]


def test_the_cloze_task_hides_the_whole_slate_of_each_click_that_it_asks_for():
    user = [[(0, 1), (1, 1)], [(2, 1), (3, 1), (4, 1)], [(5, 1)], [(6, 1), (7, 1)]]
    rig, slate = Rig("bert4rec", histories_of(*[user] * 200)), np.array([0, 0, 1, 1, 1, 2, 3, 3])
    masked, length, asked = (part.numpy() for part in rig.objective.draw_masks(rig.batch))
    visible = ~masked & (np.arange(7) < length[:, None])
    window, item = rig.batch.window.numpy()[asked], rig.batch.shown.numpy()[asked]
    assert not (visible[window] & (slate[:7] == slate[item, None])).any()
    assert (visible[window] & (slate[:7] > slate[item, None])).any()
    assert set(item) == set(range(8))


def test_core_keeps_a_history_among_its_items_and_scores_by_cosine():
    rig = Rig("core", clicks([1, 2]))
    table, (mixed, repeated) = rig.table(), rig.states(clicks([1, 2, 3], [4, 4, 4]), 3)
    weights = torch.linalg.lstsq(table.inputs[1:4].T, mixed).solution
    torch.testing.assert_close(weights @ table.inputs[1:4], mixed, atol=1e-4, rtol=0)
    assert (weights > 0).all()
    cosines = functional.cosine_similarity(table.inputs, table.inputs[4])
    torch.testing.assert_close(table.outputs @ rig.network.heads[CLICK](repeated), cosines / 0.07)


@pytest.mark.parametrize(("layer", "band"), [(0, slice(2, 11)), (1, slice(0, 9))])
def test_fearecs_filter_is_a_fourier_band_of_each_prefix_high_first_and_low_last(layer, band):
    signal, kept = torch.randn(20), torch.zeros(11)
    kept[band] = 1
    expected = [torch.fft.irfft(torch.fft.rfft(signal[: t + 1], 20) * kept)[t] for t in range(20)]
    filtered = band_pass(replace(Settings().fearec, steps=20), layer) @ signal
    torch.testing.assert_close(filtered, torch.stack(expected))


def test_fearecs_autocorrelation_looks_back_by_whole_periods():
    signal = torch.eye(3).repeat(4, 1)[None]
    assert delay_weights(signal, signal, 3)[0, 10].nonzero()[:, 0].tolist() == [4, 7, 10]


def test_fearec_pairs_histories_that_end_in_the_same_click():
    item = np.array([5, 1, 5, 2, 1, 5])
    partner = same_target_partners(torch.from_numpy(item)).numpy()
    assert (item[partner] == item).all()
    assert np.flatnonzero(partner == np.arange(6)).tolist() == [3]


@pytest.mark.parametrize("term", ["contrastive_loss", "frequency_loss"])
def test_each_of_fearecs_regularisers_adds_to_its_loss(term):
    neither = {"contrastive_loss": 0, "frequency_loss": 0}
    rigs = (Rig("fearec", clicks([1, 2, 3], [4, 3]), **neither | {term: weight}) for weight in (0, 1))
    plain, regularised = (rig.objective(rig.batch, *EVERY_ITEM) for rig in rigs)
    assert regularised > plain + 0.1


# Item 0 is shown four times as often as item 1, and each is clicked half of the time.
OVEREXPOSED = histories_of(*([[(item, 0)], [(item, 1)]] for item in (0, 0, 0, 0, 1)))


@pytest.mark.parametrize(("power", "ratio"), [(0, 4), (1, 1)])
def test_ips_ranks_equally_liked_items_equally_however_often_they_were_shown(power, ratio):
    logits = Rig("ips", OVEREXPOSED, propensity_power=power, layers=1).train(60).first_logits()
    assert (logits[0] - logits[1]).exp() == pytest.approx(ratio, rel=0.15)


@pytest.mark.parametrize("power", [0, 1])
def test_relmf_learns_the_odds_of_relevance_and_not_of_being_shown_and_clicked(power):
    logits = Rig("relmf", OVEREXPOSED, propensity_power=power, layers=1).train(60).first_logits()
    assert logits[0] - logits[1] == pytest.approx(0 if power else np.log(4 * 4), abs=0.3)


def test_relmfs_loss_is_on_average_the_log_loss_of_relevance():
    logit, relevance, propensity = torch.tensor(-1.0), torch.tensor(0.3), 0.25
    clicked, other = (relevance_loss(logit, label) for label in (1 / propensity, 0))
    expected = functional.binary_cross_entropy_with_logits(logit, relevance)
    torch.testing.assert_close(torch.lerp(other, clicked, relevance * propensity), expected)


def test_dros_loss_is_the_worst_error_of_any_distribution_less_its_distance_from_exposure():
    errors, exposure = torch.tensor([0.9, 0.1, 0.4]), torch.tensor([0.2, 0.7, 0.1])
    others = torch.tensor(np.random.default_rng(0).dirichlet(np.ones(3), 5000)).float()
    searched = (others @ errors - (others * (others / exposure).log()).sum(1)).max()
    torch.testing.assert_close(worst_case(errors, exposure.log()), searched, atol=1e-3, rtol=0)


def test_dro_learns_what_is_shown_and_marks_it_down():
    # Items 0 and 1 are clicked equally, but the system keeps showing 0.
    histories = histories_of(*([[(0, 0)]] * 8 + [[(item, 1)]] for item in (0, 1) * 20))
    plain, robust = (Rig("dro", histories, robust_loss=weight, layers=1).train(50) for weight in (0, 5))
    assert robust.first_logits(EXPOSURE).softmax(0)[0] > 0.6  # from 0.1
    assert plain.first_logits()[0] == pytest.approx(float(plain.first_logits()[1]), abs=0.1)
    assert robust.first_logits()[0] < robust.first_logits()[1] - 0.3


def test_sqns_action_values_add_up_discounted_later_clicks():
    # With one item, the best next action is the logged one.
    rig = Rig("sqn", clicks([0, 0, 0]), layers=1)
    optimiser = torch.optim.Adam(rig.network.parameters(), 0.01)
    for _ in range(150):
        optimiser.zero_grad()
        rig.objective(rig.batch, torch.tensor([0]), torch.zeros(1)).backward()
        optimiser.step()
    states = torch.cat([rig.states(rig.histories, position) for position in range(3)])
    for head in rig.network.values:
        values = action_values(head(states), rig.table().outputs[0]).tolist()
        assert values == pytest.approx([1.75, 1.5, 1], abs=0.1)


def test_ease_is_a_ridge_regression_of_each_item_on_the_others():
    matrix = np.random.default_rng(0).random((300, 10)) < np.linspace(0.6, 0.2, 10)
    histories = clicks(*(np.flatnonzero(row).repeat(2) for row in matrix))
    ease = Ease.fit(histories, ITEMS, EaseSettings(regularisation=20))
    scores = ease.score(Requests(histories), Snapshot.empty(ITEMS))
    for item in range(10):
        others = np.delete(matrix, item, axis=1).astype(float)
        weights = np.linalg.solve(others.T @ others + 20 * np.eye(9), others.T @ matrix[:, item])
        np.testing.assert_allclose(scores[:, item], others @ weights, atol=1e-3)


def test_beyond_its_limit_ease_orders_items_by_popularity():
    ease = Ease.fit(clicks([5, 3], [5, 3, 8], [5, 3, 8, 1], [5]), ITEMS, EaseSettings(max_items=2))
    after_five, unknown = ease.score(Requests(clicks([5], [-1])), Snapshot.empty(ITEMS))
    assert ease.weights.shape == (2, 2)
    assert after_five.argsort(descending=True)[:4].tolist() == [3, 5, 8, 1]
    assert unknown.argsort(descending=True)[:4].tolist() == [5, 3, 8, 1]
    assert unknown.isfinite().sum() == 4
