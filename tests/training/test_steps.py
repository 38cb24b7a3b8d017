"""A training step costs nothing for an idle item."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from caserec.config.load import resolve_settings
from caserec.pipeline import fitting
from caserec.pipeline.experiment import Experiment
from caserec.training.rows import RowOptimiser
from tests import synthetic

SMALL = {"width": 16, "layers": 1, "steps": 8, "epochs": 2, "learning_rate": 0.01, "dropout": 0}


@pytest.mark.parametrize(("decay", "tolerance"), [(0, 1e-5), (0.1, 0.02)])
def test_updating_used_rows_equals_adamw_without_momentum_on_all_of_them(decay, tolerance):
    torch.manual_seed(0)
    start = torch.randn(12, 3)
    lazy, lazy_average, dense, average = (nn.Parameter(start.clone()) for _ in range(4))
    rows = RowOptimiser(lazy, lazy_average, 0.98, decay)
    adamw = torch.optim.AdamW([dense], 0.01, (0.0, 0.98), weight_decay=decay)
    for _ in range(60):
        used, slope = torch.randint(11, (3,)), torch.randn(3, 3)
        adamw.zero_grad()
        for table in (lazy, dense):
            (functional.embedding(used, table, sparse=table is lazy) * slope).sum().backward()
        rows.step(0.01)
        adamw.step()
        rows.average(0.2)
        average.data.lerp_(dense.data, 0.2)
    rows.settle()
    torch.testing.assert_close(lazy, dense, atol=1e-5, rtol=0)
    torch.testing.assert_close(lazy_average, average, atol=tolerance, rtol=0)


def test_a_large_catalogues_optimiser_finds_a_planted_rule(monkeypatch):
    monkeypatch.setattr("caserec.training.trainer._DENSE_ITEMS", 0)
    run = Experiment(synthetic.planted(timed=False), resolve_settings({"recommender": SMALL | {"epochs": 4}}))
    assert fitting.pretrain(run, None).curve[-1]["validation_ndcg_at_10"] > 0.9
