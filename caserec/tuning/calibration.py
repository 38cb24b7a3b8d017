"""Calibrates `click_probability` on validation impressions."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from caserec.evaluation.cases import Cases
from caserec.evaluation.ranking import click_evidence
from caserec.serving.click_probability import Calibration
from caserec.serving.recommender import Recommender
from caserec.tuning.optimise import minimise


def calibrated(recommender: Recommender, impressions: Cases) -> Recommender:
    evidence = torch.from_numpy(click_evidence(recommender, impressions))
    clicked = torch.from_numpy(impressions.clicked).double()
    initial = torch.tensor(Calibration().weights, dtype=torch.float64)

    def loss(weights: Tensor) -> Tensor:
        misfit = functional.binary_cross_entropy_with_logits(evidence @ weights, clicked, reduction="sum")
        return (misfit + (weights - initial).square().sum()) / max(len(clicked), 1)

    return replace(recommender, calibration=Calibration(tuple(minimise(loss, initial).tolist())))
