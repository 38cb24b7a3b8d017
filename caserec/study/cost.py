"""How many fits a study has left, and roughly how long they take."""

from dataclasses import dataclass, replace
from typing import Any

from caserec.config import NEURAL_BASELINES
from caserec.config.learning import ModelSettings
from caserec.pipeline.experiment import STOPPING_CASES
from caserec.pipeline.progress import say
from caserec.report.formats import count
from caserec.study import search
from caserec.study.design import PRETRAINED, ROUNDS, SIMULATOR, Design, Fit, Row
from caserec.study.pieces import Pieces

# Seconds on one AMD EPYC core.
_LAYER = 1.2e-6  # a token's forward pass through a layer of width 64
_LOGIT = 4e-9  # scoring an item for a target or a case, at width 64
_EPOCH = 1.0  # a hundred optimiser steps, however small
_TASK = 4.0
_TOKENS = {"decision": 3, "state-action": 2}
_PASSES = {"fearec": 3.5, "core": 1.5, "sqn": 1.5}


def announce(design: Design, pieces: Pieces, profile: dict[str, Any]) -> None:
    fits, rows = work_left(design, pieces)
    rates = Rates(profile)
    seconds = sum(map(rates.fit, fits)) + sum(rates.row(row) + _TASK for row in rows)
    study = design.settings.study
    size = f"{count(len(design.models), 'model')}, with {count(study.seeds, 'seed')}"
    size += f" and {count(study.trials, 'trial')}"
    if not rows:
        say(f"{size} each: every fit is kept from an earlier run.")
        return
    time = f"{seconds / 3600:.1f} hours" if seconds > 7200 else count(round(seconds / 60) or 1, "minute")
    say(
        f"{size} each: {count(len(fits), 'fit')} to do. That is roughly {time} of one core's time "
        "if every network uses all its epochs; many stop sooner. A stopped study keeps its fits."
    )


def work_left(design: Design, pieces: Pieces) -> tuple[list[Fit], list[Row]]:
    """The fits to train and the rows to measure. A search that was stopped counts whole."""
    trials, tuned, untuned = [], {}, set()
    for family in search.tunable(design):
        if searched := pieces.get(search.search_identity(design, family)):
            tuned[family] = search.best_values(searched.values["trials"])
        else:  # one more trial, the best, is the first seed's fit
            trials += [design.trial(family, {})] * (design.settings.study.trials - 1)
            untuned.add(family)
    design = replace(design, tuned=tuned)
    fits: dict[str, Fit] = {}
    rows: dict[str, Row] = {}
    for family, seed in design.tasks():
        for row in design.rows(family, seed):
            if family in untuned or not pieces.get(row.identity):
                rows[pieces.name(row.identity)] = row
                for fit in (*row.fit.needs, row.fit):
                    if family in untuned or not pieces.get(fit.identity):
                        fits[pieces.name(fit.identity)] = fit
    return [*trials, *fits.values()], list(rows.values())


@dataclass(frozen=True)
class Rates:
    """CPU seconds from the log's size and each network's, with no allowance for stopping early."""

    profile: dict[str, Any]

    def fit(self, fit: Fit) -> float:
        settings = fit.settings
        if fit.kind == ROUNDS:
            return self._rounds(fit)
        if fit.kind not in (SIMULATOR, PRETRAINED, *NEURAL_BASELINES):
            return _TASK
        model = settings.simulator if fit.kind == SIMULATOR else settings.recipe(fit.kind)
        return (model.epochs + 1) * (self._epoch(model) + self._scoring(model, STOPPING_CASES))

    def row(self, row: Row) -> float:
        settings = row.fit.settings
        neural = row.fit.kind in (ROUNDS, *NEURAL_BASELINES)
        return self._scoring(settings.recipe(row.fit.kind), settings.evaluation.max_cases) * neural

    def _rounds(self, fit: Fit) -> float:
        model, augmentation = fit.settings.recommender, fit.settings.augmentation
        if augmentation.strategy == "none":
            return self._scoring(model, STOPPING_CASES)
        sequences = augmentation.ratio * (
            self._size("train", "impressions") / model.steps + self.profile["users"] / 2
        )
        step = self._window(fit.settings.simulator) + self._window(model) * (
            augmentation.strategy != "random"
        )
        rollouts = sequences * augmentation.length * (step + 3 * _LOGIT * self.profile["items"])
        training = self._epoch(model) * (1 + augmentation.ratio) + self._scoring(model, STOPPING_CASES)
        return augmentation.rounds * (rollouts + 2 * training) + 2 * self._scoring(model, 2 * STOPPING_CASES)

    def _epoch(self, model: ModelSettings) -> float:
        clicks = self._size("train", "clicks")
        rows = clicks if model.clicks_only else self._size("train", "impressions")
        targets = (rows if model.relabel else clicks) * (model.click_loss > 0) + rows * (
            model.exposure_loss > 0
        )
        logits = targets * min(model.negatives, self.profile["items"]) * _LOGIT * model.width / 64
        return _EPOCH + rows * 3 * _position(model) * _PASSES.get(model.network, 1) + logits

    def _scoring(self, model: ModelSettings, limit: int) -> float:
        cases = min(self._size("validation", "clicks"), limit)
        return cases * (self._window(model) + 3 * _LOGIT * self.profile["items"])

    def _window(self, model: ModelSettings) -> float:
        length = self.profile["clicks" if model.clicks_only else "impressions"] / self.profile["users"]
        return min(model.steps, length) * _position(model)

    def _size(self, part: str, of: str) -> int:
        return self.profile["split"][part][of]


def _position(model: ModelSettings) -> float:
    tokens = _TOKENS.get(model.tokeniser, 1)
    return _LAYER * model.width / 64 * (model.layers * tokens + (tokens > 1) * 0.7 * model.state_length)
