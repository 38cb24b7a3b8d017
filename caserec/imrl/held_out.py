"""What real users say of a policy: the main flow's test cases, off-policy estimates, and the demo's truth."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from caserec.dataset import TEST, VALIDATION
from caserec.evaluation import metrics
from caserec.evaluation.intervals import Bootstrap
from caserec.evaluation.off_policy import Exposures
from caserec.evaluation.ranking import rank_cases
from caserec.evaluation.scorecard import Scorecard
from caserec.pipeline.comparison import Comparison
from caserec.pipeline.experiment import STOPPING_CASES, Experiment
from caserec.pipeline.fitting import Fitted
from caserec.tuning.calibration import calibrated


def compare_held_out(experiment: Experiment, models: list[Fitted]) -> Comparison:
    """The first model is the challenger, and each `lead` is its lead."""
    impressions = experiment.held_out(VALIDATION, clicks_only=False).sample(STOPPING_CASES)
    challenger = replace(models[0], recommender=calibrated(models[0].recommender, impressions))
    test = Scorecard(experiment.test)
    exposures = Exposures.of(experiment.replay, TEST, experiment.settings.evaluation.max_cases)
    entries: dict[str, dict[str, Any]] = {}
    ranks = {}
    for model in models:
        ranking = rank_cases(model.recommender, test.cases)
        ranks[model.name] = ranking.rank
        figures = test.accuracy(ranking) | test.breadth(ranking)
        for k in metrics.CUTOFFS:
            figures[f"precision_at_{k}"] = test.bootstrap.mean(metrics.recall(ranking.rank, k) / k)
        entries[model.name] = {"test": figures, "params": model.params}
        if model.name != challenger.name:
            figures["ndcg_lead"] = test.lead(ranks[challenger.name], ranking.rank)
        if len(exposures):
            rate = exposures.click_rate(model.recommender, reward_model=challenger.recommender)
            entries[model.name] |= {"off_policy": rate} if rate else {}
    return Comparison(challenger, ranks, {"models": entries, "cases": test.description()})


def compare_true_returns(returns: Mapping[str, np.ndarray], own: str) -> dict[str, dict[str, Any]]:
    """From [seeds, users]. Each user's return is averaged over the seeds; intervals are over users."""
    means = {name: values.mean(0) for name, values in returns.items()}
    bootstrap = Bootstrap(np.arange(len(means[own])))
    return {
        name: {
            "figures": {"return": bootstrap.mean(mean)}
            | ({} if name == own else {"lead": bootstrap.mean(means[own] - mean)}),
            "seeds": returns[name].mean(1).tolist(),
        }
        for name, mean in means.items()
    }
