"""Tunes each family with Optuna, on validation only, with the same number of trials."""

from collections.abc import Callable
from typing import Any

from caserec.errors import CaserecError
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.progress import say
from caserec.study.design import Design, table_of
from caserec.study.fits import Fitter, model_in
from caserec.study.pieces import Identity, Piece

Values = dict[str, float]
Trial = dict[str, Any]  # "values", and their "score" on validation: None if training failed

# A model is tuned in those of these that its table has. Its size stays, as in section 4.1.4.
_RANGES: dict[str, tuple[float, float]] = {
    "learning_rate": (5e-4, 1e-2),
    "dropout": (0, 0.5),
    "weight_decay": (0.01, 0.5),
    "mask_share": (0.1, 0.7),
    "contrastive_loss": (0.01, 1),
    "propensity_power": (0.1, 1),
    "robust_loss": (0.01, 1),
    "q_loss": (0.1, 2),
    "regularisation": (10, 10_000),
}
_LINEAR = ("dropout", "mask_share", "propensity_power")  # the others are drawn on a log scale
_RANDOM_TRIALS = 4  # before TPE takes over


def given_values(design: Design, family: str) -> Values:
    table = getattr(design.family_settings(family), table_of(family), None)
    return {name: getattr(table, name) for name in _RANGES if hasattr(table, name)}


def tunable(design: Design) -> list[str]:
    return [
        family
        for family in design.families
        if design.settings.study.trials > 1 and given_values(design, family)
    ]


def search_identity(design: Design, family: str) -> Identity:
    return design.trial(family, {}).identity | {"trials": design.settings.study.trials}


def best_values(trials: list[Trial]) -> Values:
    return max((trial for trial in trials if trial["score"] is not None), key=lambda t: t["score"])["values"]


def tune(fitter: Fitter, design: Design, family: str) -> list[Trial]:
    def score(values: Values, to_beat: float | None) -> float:
        fit = design.trial(family, values)

        def try_out() -> Piece:
            piece = fitter.pieces.get(fit.identity) or fitter.train(fit)
            model = model_in(piece, fit.kind).recommender.model
            found = Experiment(fitter.dataset, fit.settings).validate(model)["score"]
            if to_beat is None or found > to_beat:  # the best trial is also the first seed's fit
                fitter.pieces.put(fit.identity, piece)
            return Piece({"score": found})

        found = fitter.pieces.once(fit.identity | {"trial": True}, try_out).values["score"]
        say(f"{family}: validation NDCG@50 {found:.4f} with {values}")
        return found

    def search_all() -> Piece:
        settings = design.settings
        return Piece(
            {"trials": search(score, given_values(design, family), settings.study.trials, settings.seed)}
        )

    return fitter.pieces.once(search_identity(design, family), search_all).values["trials"]


def search(
    score: Callable[[Values, float | None], float], given: Values, count: int, seed: int
) -> list[Trial]:
    """The same scores lead to the same trials, so a search that was stopped replays its finished ones."""
    import optuna  # only the tasks that tune pay for it

    space: dict[str, optuna.distributions.BaseDistribution] = {
        name: optuna.distributions.FloatDistribution(*_RANGES[name], log=name not in _LINEAR)
        for name in given
    }
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    best = score(given, None)
    trials: list[Trial] = [{"values": given, "score": best}]
    while len(trials) < count:
        trial = study.ask(space)
        values = {name: float(f"{value:.2g}") for name, value in trial.params.items()}
        try:
            found = score(values, best)
        except CaserecError as error:
            say(f"The trial of {values} failed. {error}")
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            trials.append({"values": values, "score": None})
        else:
            study.tell(trial, found)
            trials.append({"values": values, "score": found})
            best = max(best, found)
    return trials
