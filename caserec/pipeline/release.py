"""Registers the challenger, loads it back, and moves the alias if nothing speaks against it."""

import hashlib
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from caserec import __version__
from caserec.evaluation import gate, metrics
from caserec.evaluation.ranking import rank_cases
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.feed_checks import describe_feed
from caserec.pipeline.fitting import Fitted
from caserec.pipeline.plan import Plan
from caserec.pipeline.retraining import run_identity
from caserec.serving.recommender import Recommender
from caserec.serving.stored import StoredModel, with_features_for
from caserec.storage import pack_recommender
from caserec.tracking.pyfunc import load_back, log_pyfunc
from caserec.tracking.registry import REJECTED_TAG, WEIGHTS_TAG, Registry
from caserec.tracking.runs import Run
from caserec.trends import Snapshot, Timeline

_CHECKED_CASES = 2000


def release(
    plan: Plan, experiment: Experiment, challenger: Fitted, test_ranks: np.ndarray, verdict: gate.Verdict
) -> dict[str, Any]:
    run = Run.open(plan.run_id)
    registry = Registry(run.client, plan.settings.model_name)
    weights = pack_recommender(challenger.recommender)
    digest = hashlib.sha256(weights + experiment.dataset.profile["fingerprint"].encode()).hexdigest()
    twins = registry.versions(**{WEIGHTS_TAG: digest})
    child = run.child(challenger.name)
    version = next((str(twin.version) for twin in twins if twin.run_id == child.id), None)
    if version is None:  # or else an earlier attempt at this step got that far
        with tempfile.TemporaryDirectory() as scratch:
            card, snapshot = (
                _card(plan, experiment, challenger),
                _snapshot(experiment, challenger.recommender),
            )
            stored = StoredModel.write(Path(scratch), card, weights, snapshot, test_ranks)
            model_id = log_pyfunc(stored, child.id, challenger.name.replace("-", "_"))
        tags = {"model": challenger.name, "fingerprint": card["fingerprint"], WEIGHTS_TAG: digest}
        version = registry.add(model_id, child.id, tags | {"trained_until": str(card["trained_until"])})
    soundness = _check(experiment, load_back(registry.uri(version)).recommender, test_ranks)
    if verdict.passed and not soundness.passed:
        verdict = soundness
    if rejected := [twin.version for twin in twins if REJECTED_TAG in twin.tags]:
        verdict = gate.Verdict(
            False, f"It is the same model as version {rejected[0]}, which was rolled back."
        )
    if verdict.passed and not registry.promote(version, plan.champion):
        verdict = gate.Verdict(
            False, "The champion changed while this run trained, so its comparison is out of date."
        )
    outcome = {
        "name": registry.name,
        "version": version,
        "promoted": verdict.passed,
        "reason": verdict.reason,
    }
    gate_tags = {"gate": "passed" if verdict.passed else "failed", "gate_reason": verdict.reason}
    # Last, so that a scheduled run skips only data whose run got this far.
    registry.tag(version, **gate_tags, **run_identity(plan.settings, plan.sources, experiment.dataset))
    run.log(tags=gate_tags | {"registered_model": registry.name, "registered_version": version})
    return outcome | {"champion": registry.champion()}


def _card(plan: Plan, experiment: Experiment, challenger: Fitted) -> dict[str, Any]:
    profile = experiment.dataset.profile
    return {
        "caserec_version": __version__,
        "model": challenger.name,
        "run_id": plan.run_id,
        "feedback": list(plan.settings.logs.rewards),
        "trained_until": profile["last_time"],
        "fully_trained_until": plan.fully_trained_until,
        "fingerprint": profile["fingerprint"],
        "feed": describe_feed(experiment.dataset),
        "test_cases": experiment.test.digest(),
        "settings": asdict(plan.settings),
        "profile": profile,
    }


def _snapshot(experiment: Experiment, recommender: Recommender) -> Snapshot:
    snapshot = Timeline.of(experiment.dataset).latest()
    return with_features_for(recommender, snapshot)


def _check(experiment: Experiment, loaded: Recommender, test_ranks: np.ndarray) -> gate.Verdict:
    checked = np.arange(0, len(test_ranks), len(test_ranks) // _CHECKED_CASES + 1)
    ranks = rank_cases(loaded, experiment.test.select(checked)).rank
    return gate.has_not_collapsed(
        *(float(metrics.ndcg(rank, 10).mean()) for rank in (ranks, test_ranks[checked]))
    )
