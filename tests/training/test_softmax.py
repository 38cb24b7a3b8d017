import pytest
import torch
from torch.nn import functional

from caserec.training.priors import ABSENT
from caserec.training.softmax import CandidateSoftmax

TARGETS, ITEMS = 1100, 30


def both_losses(snapshots, dtype=torch.float32, lift=0.0, favourite=0.0):
    """Fused and plain: the loss, and then its gradients."""
    torch.manual_seed(0)
    weights = [torch.randn(shape, requires_grad=True) for shape in ((TARGETS, 8), (ITEMS, 8), (ITEMS,))]
    query, items, bias = weights
    prior, snapshot = torch.randn(snapshots, ITEMS) + lift, torch.randint(snapshots, (TARGETS,))
    prior[0, 3], prior[:, 4] = ABSENT, prior[:, 4] + favourite
    target = torch.randint(ITEMS, (TARGETS,))
    weight = torch.rand(TARGETS) * (prior[snapshot, target] > ABSENT)
    logits = query @ items.T + bias + prior[snapshot]
    plain = (functional.cross_entropy(logits, target, reduction="none") * weight).sum()
    spare = functional.pad(torch.arange(ITEMS), (1, 0))
    own = logits[torch.arange(TARGETS), target]
    fused = CandidateSoftmax.apply(
        query.to(dtype), items[spare], bias[spare], own, prior[:, spare], snapshot, target + 1, weight
    )
    return [(loss, *torch.autograd.grad(loss, weights, retain_graph=True)) for loss in (fused, plain)]


@pytest.mark.parametrize("threads", [1, 2, 3, 4])
@pytest.mark.parametrize("snapshots", [1, 4])
def test_it_has_the_loss_and_gradients_of_cross_entropy(snapshots, threads, monkeypatch):
    monkeypatch.setattr("caserec.training.softmax._CPU_LANE_CELLS", 1)
    monkeypatch.setattr("torch.get_num_threads", lambda: threads)
    torch.testing.assert_close(*both_losses(snapshots), atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("lift", [-200, 200])
def test_logits_far_from_zero_change_nothing(lift):
    torch.testing.assert_close(*both_losses(4, lift=lift), atol=3e-3, rtol=1e-3)


@pytest.mark.parametrize("snapshots", [1, 4])
def test_in_bfloat16_it_is_within_two_percent(snapshots):
    for fused, plain in zip(*both_losses(snapshots, torch.bfloat16), strict=True):
        assert (fused - plain).norm() < 0.02 * plain.norm()


@pytest.mark.parametrize("favourite", [80, 87, 200])
def test_a_candidate_whose_odds_would_overflow_leaves_the_gradients_right(favourite):
    fused, plain = both_losses(1, favourite=favourite)
    assert fused[0].isfinite()
    torch.testing.assert_close(fused[1:], plain[1:], atol=3e-3, rtol=1e-3)
