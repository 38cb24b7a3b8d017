"""Chooses among a run's models on validation, and then reads test once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from caserec.config import NEURAL_BASELINES
from caserec.dataset import TEST, VALIDATION
from caserec.evaluation import gate, metrics
from caserec.evaluation.intervals import Bootstrap, Estimate
from caserec.evaluation.random_exposure import RandomGroups
from caserec.evaluation.ranking import Ranking, click_chances, rank_cases
from caserec.evaluation.scorecard import Scorecard, Truth
from caserec.models.baselines.counting import Trending
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.fitting import Fitted
from caserec.pipeline.progress import Progress
from caserec.pipeline.rounds import AUGMENTED, CONTROL
from caserec.serving.click_probability import MODEL_ALONE
from caserec.serving.recommender import Recommender
from caserec.threads import in_threads
from caserec.tuning.calibration import calibrated

_ORDER = ("caserec", AUGMENTED, CONTROL, *NEURAL_BASELINES, "ease", "trending", "popularity")
_IMPRESSION_CASES = 20_000


@dataclass(frozen=True)
class Comparison:
    challenger: Fitted
    test_ranks: dict[str, np.ndarray]  # of each model
    results: dict[str, Any]  # JSON


def compare(
    experiment: Experiment, fitted: Sequence[Fitted], simulator: Fitted | None, truth: Truth | None = None
) -> Comparison:
    models = {model.name: model for model in fitted}
    validation, progress = Scorecard(experiment.validation), Progress("evaluation")
    on_validation = _rank_all(models, validation, lambda share: progress(share / 2))
    augmentation = gate.Verdict(
        False, "This run carried on from the champion's weights, with no augmentation."
    )
    if "caserec" not in models:
        augmentation = judge_augmentation(experiment, models, on_validation)
        shipped = models.pop(AUGMENTED) if augmentation.passed else models[CONTROL]
        models["caserec"], on_validation["caserec"] = (
            replace(shipped, name="caserec"),
            on_validation[shipped.name],
        )
    can_tell = len(np.unique(validation.cases.users)) >= gate.MIN_USERS
    rivals: list[str] = [name for name in ("sasrec", "trending") if name in models and can_tell]
    leads = {
        name: validation.lead(on_validation[name].rank, on_validation["caserec"].rank) for name in rivals
    }
    name, why = gate.choose_challenger(leads, experiment.settings.model)
    impressions = experiment.held_out(VALIDATION, clicks_only=False).sample(_IMPRESSION_CASES)
    challenger = replace(models[name], recommender=calibrated(models[name].recommender, impressions))

    test = Scorecard(experiment.test)
    on_test = _rank_all(models, test, lambda share: progress(0.5 + share / 2))
    entries: dict[str, dict[str, Any]] = {
        name: {
            "validation": validation.accuracy(on_validation[name]),
            "test": test.accuracy(on_test[name]) | test.breadth(on_test[name]),
            "caserec_lead": {"test_ndcg_at_10": test.lead(on_test["caserec"].rank, on_test[name].rank)},
            "slices": test.slices(on_test[name]),
            "curve": model.curve,
            "params": model.params,
        }
        for name, model in models.items()
    }
    cases = {"validation": validation.description(), "test": test.description()}
    cases |= _add_random_exposure(entries, experiment, models)
    if truth:
        rewards = {name: test.true_rewards(ranking, truth) for name, ranking in on_test.items()}
        _add_means(entries, "test", "true_reward_at_10", test.bootstrap, rewards)
    results = {
        "models": {name: entries[name] for name in _ORDER if name in entries},
        "cases": cases,
        "hide_seen": experiment.hide_seen,
        "click_prediction": _click_prediction(experiment, challenger, simulator),
        "samples": test.samples(on_test),
        "augmentation": {"kept": augmentation.passed, "reason": augmentation.reason},
        "challenger": {"model": challenger.name, "reason": why},
    }
    return Comparison(challenger, {name: ranking.rank for name, ranking in on_test.items()}, results)


def _rank_all(
    models: Mapping[str, Fitted], scorecard: Scorecard, progress: Callable[[float], None] = lambda share: None
) -> dict[str, Ranking]:
    # caserec is one of the other models under a second name.
    distinct = {id(model.recommender): model.recommender for model in models.values()}
    rankings: dict[int, Ranking] = {}

    def rank(key: int) -> None:
        rankings[key] = rank_cases(distinct[key], scorecard.cases)
        progress(len(rankings) / len(distinct))

    in_threads(rank, list(distinct))
    return {name: rankings[id(model.recommender)] for name, model in models.items()}


def judge_augmentation(
    experiment: Experiment, models: Mapping[str, Fitted], rankings: Mapping[str, Ranking]
) -> gate.Verdict:
    if AUGMENTED not in models:
        return gate.Verdict(False, "This run had no augmentation.")
    groups = RandomGroups.of(experiment.held_out(VALIDATION, random=True, clicks_only=False))
    random_lead: Estimate | None = None
    if len(groups):
        augmented, control = (groups.judge(models[name].recommender)["auc"] for name in (AUGMENTED, CONTROL))
        random_lead = Bootstrap(groups.first.users).mean(augmented - control)
    logged = [float(metrics.ndcg(rankings[name].rank, 10).mean()) for name in (AUGMENTED, CONTROL)]
    return gate.judge_augmentation(logged[0], logged[1], random_lead)


def _add_random_exposure(
    entries: dict[str, dict[str, Any]], experiment: Experiment, models: Mapping[str, Fitted]
) -> dict[str, Any]:
    """The paper's Table 2, which ranks the catalogue for each random click; then ranking among the random."""
    clicks = Scorecard(experiment.held_out(TEST, random=True))
    if not len(clicks.cases):
        return {}
    for name, ranking in _rank_all(models, clicks).items():
        entries[name]["random"] = clicks.accuracy(ranking)
    groups = RandomGroups.of(experiment.held_out(TEST, random=True, clicks_only=False))
    if len(groups):
        judged = {name: groups.judge(model.recommender) for name, model in models.items()}
        bootstrap = Bootstrap(groups.first.users)
        for metric in ("auc", "ndcg"):
            _add_means(
                entries,
                "random",
                f"group_{metric}",
                bootstrap,
                {name: judged[name][metric] for name in judged},
            )
    return {"random": clicks.description() | {"groups": len(groups)}}


def _add_means(
    entries: dict[str, dict[str, Any]],
    part: str,
    metric: str,
    bootstrap: Bootstrap,
    values: Mapping[str, np.ndarray],
) -> None:
    for name, value in values.items():
        entries[name][part][metric] = bootstrap.mean(value)
        entries[name]["caserec_lead"][f"{part}_{metric}"] = bootstrap.mean(values["caserec"] - value)


def _click_prediction(experiment: Experiment, challenger: Fitted, simulator: Fitted | None) -> dict[str, Any]:
    """The simulator as rollouts use it, a baseline that only counts, and the served `click_probability`."""
    counting = Recommender(Trending(np.inf), "nothing")
    validation = experiment.held_out(VALIDATION, clicks_only=False).sample(_IMPRESSION_CASES)
    predictors = {"counting": calibrated(counting, validation), "served": challenger.recommender}
    if simulator:
        predictors["simulator"] = replace(simulator.recommender, calibration=MODEL_ALONE)
    predictions: dict[str, Any] = {name: {} for name in predictors}
    for part, random in (("test", False), ("random", True)):
        scorecard = Scorecard(
            experiment.held_out(TEST, random=random, clicks_only=False).sample(_IMPRESSION_CASES)
        )
        if len(np.unique(scorecard.cases.clicked)) == 2:
            chances = in_threads(partial(click_chances, cases=scorecard.cases), list(predictors.values()))
            for name, figures in zip(
                predictors, in_threads(scorecard.click_prediction, chances), strict=True
            ):
                predictions[name][part] = figures
    if simulator:
        predictions["simulator"] |= {"curve": simulator.curve, "params": simulator.params}
    return predictions
