"""Trains a fit with the main flow's functions, from the pieces that it needs."""

import time
from dataclasses import dataclass

import numpy as np

from caserec.dataset import Dataset
from caserec.pipeline import fitting, rounds
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.fitting import Fitted
from caserec.storage import pack_trend, unpack_trend
from caserec.study.design import PRETRAINED, ROUNDS, SIMULATOR, TREND, Fit
from caserec.study.pieces import Piece, Pieces


def model_in(piece: Piece, name: str) -> Fitted:
    return Fitted.unpack(piece.arrays[name].tobytes())


@dataclass(frozen=True)
class Fitter:
    dataset: Dataset
    pieces: Pieces

    def fitted(self, fit: Fit) -> Piece:
        return self.pieces.once(fit.identity, lambda: self.train(fit))

    def train(self, fit: Fit) -> Piece:
        """Its models by name, and its CPU time with that of the fits that it started from."""
        needed = {need.kind: self.fitted(need) for need in fit.needs}
        started = time.process_time()
        models = _train(fit.kind, Experiment(self.dataset, fit.settings), needed)
        seconds = time.process_time() - started
        return Piece(
            {
                "own_seconds": seconds,
                "seconds": seconds + sum(p.values["own_seconds"] for p in needed.values()),
            },
            {name: np.frombuffer(data, np.uint8) for name, data in models.items()},
        )


def _train(kind: str, experiment: Experiment, needed: dict[str, Piece]) -> dict[str, bytes]:
    trend = unpack_trend(needed[TREND].arrays[TREND].tobytes()) if TREND in needed else None
    if kind == TREND:
        return {kind: pack_trend(experiment.fit_trend())}
    if kind == SIMULATOR:
        return {kind: fitting.fit_simulator(experiment, trend).pack()}
    if kind == PRETRAINED:
        return {kind: fitting.pretrain(experiment, trend).pack()}
    if kind != ROUNDS:
        return {kind: fitting.fit_baseline(experiment, kind).pack()}
    pretrained = model_in(needed[PRETRAINED], PRETRAINED)
    if SIMULATOR not in needed:
        return {rounds.CONTROL: fitting.blended(experiment, pretrained).pack()}
    augmenter = rounds.Augmenter(experiment, model_in(needed[SIMULATOR], SIMULATOR).network, trend)
    first_round = augmenter.counterfactuals(pretrained.network, 1)
    return {model.name: model.pack() for model in rounds.train_rounds(augmenter, pretrained, first_round)}
