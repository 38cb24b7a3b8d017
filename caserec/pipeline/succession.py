"""Whether the challenger may replace the champion, judged only on cases that neither trained on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from caserec.evaluation import gate, metrics
from caserec.evaluation.cases import Cases
from caserec.evaluation.intervals import Bootstrap
from caserec.evaluation.ranking import rank_cases
from caserec.models.neural import NeuralModel
from caserec.pipeline.comparison import Comparison
from caserec.pipeline.experiment import Experiment
from caserec.serving.stored import StoredModel


def judge(experiment: Experiment, comparison: Comparison, champion: StoredModel | None) -> gate.Verdict:
    test = {
        name: entry["test"]["ndcg_at_10"]["value"] for name, entry in comparison.results["models"].items()
    }
    floor = gate.beats_popularity(test[comparison.challenger.name], test["popularity"])
    if comparison.challenger.name == "popularity":
        floor = gate.Verdict(True, "Popularity need not beat itself.")
    if not floor.passed:
        return floor
    if champion is None:
        return gate.Verdict(True, f"{floor.reason} There was no champion.")
    verdict = _against_champion(experiment, comparison.test_ranks[comparison.challenger.name], champion)
    return replace(verdict, reason=f"{floor.reason} {verdict.reason}")


def _against_champion(
    experiment: Experiment, challenger_ranks: np.ndarray, champion: StoredModel
) -> gate.Verdict:
    cases, card = experiment.test, champion.card
    if card["test_cases"] == cases.digest():
        fair, champion_ranks = np.arange(len(cases)), champion.test_ranks
    else:
        new = _new_to(card, cases)
        if new is None:
            return gate.INCOMPARABLE
        fair, users = np.flatnonzero(new), len(np.unique(cases.users[new]))
        if len(fair) < gate.MIN_CASES or users < gate.MIN_USERS:
            return gate.too_few_cases(len(fair), users)
        champion_ranks = _champion_ranks(experiment, champion, fair)
    challenger, incumbent = metrics.ndcg(challenger_ranks[fair], 10), metrics.ndcg(champion_ranks, 10)
    lead = Bootstrap(cases.users[fair]).mean(challenger - incumbent)
    return gate.holds_against_champion(lead, float(incumbent.mean()), len(fair))


def _new_to(card: dict[str, Any], cases: Cases) -> np.ndarray | None:
    """Marks the cases on which neither model has an advantage, or None if more rows would not help."""
    split = cases.replay.dataset.profile["split"]
    if split["by"] == "user":
        # Nothing split by user ever trains on the test users.
        return np.ones(len(cases), bool) if card["profile"]["split"]["by"] == "user" else None
    if card["trained_until"] is None:
        return None
    # Otherwise the new rows were too few to split, and the challenger stopped short of the champion.
    return np.full(len(cases), split["after_champion"])


def _champion_ranks(experiment: Experiment, champion: StoredModel, fair: np.ndarray) -> np.ndarray:
    """With the challenger's cases, snapshots and filter, in the champion's own words for feedback."""
    predictor, dataset = champion.predictor(), experiment.dataset
    model, names = predictor.recommender.model, list(experiment.settings.logs.rewards)
    if names != list(predictor.feedback_names):
        feedback = _translated(
            dataset.histories.feedback, dataset.histories.clicked, names, predictor.feedback_names
        )
        dataset = replace(dataset, histories=replace(dataset.histories, feedback=feedback))
    if isinstance(model, NeuralModel) and not model.content.can_read(dataset.features):
        dataset = replace(dataset, features=None)
    replay = (
        experiment.replay if dataset is experiment.dataset else replace(experiment, dataset=dataset).replay
    )
    return rank_cases(experiment.recommender(model), Cases(replay, experiment.test.rows[fair])).rank


def _translated(
    feedback: np.ndarray, clicked: np.ndarray, names: list[str], known: Sequence[str]
) -> np.ndarray:
    codes = np.array([known.index(name) if name in known else -1 for name in names])[feedback]
    return np.where(codes < 0, clicked, codes).astype(np.uint8)
