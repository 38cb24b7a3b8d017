"""Lines 2 to 32 of Algorithm 1, beside a control that trains as long with no counterfactuals."""

import hashlib
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from caserec.augmentation.blocks import Round
from caserec.augmentation.rollout import Rollout
from caserec.errors import CaserecError
from caserec.evaluation.gate import AUGMENTATION_ALLOWANCE
from caserec.histories import Histories
from caserec.models.neural import NeuralModel
from caserec.models.prior import TrendPrior
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.files import FileStore
from caserec.pipeline.fitting import FINE_TUNING_RATE, Fitted, blended
from caserec.pipeline.progress import Progress, say
from caserec.storage import pack, unpack
from caserec.threads import in_threads
from caserec.training.loop import train
from caserec.training.priors import PriorTable
from caserec.training.trainer import TrainingData

CONTROL, AUGMENTED = "caserec-noaug", "caserec-aug"


def plan_round(experiment: Experiment, number: int) -> Round:
    settings, dataset = experiment.settings, experiment.dataset
    logged = dataset.training.last(settings.recommender.max_history or len(dataset.split))
    ratio = settings.augmentation.ratio
    return Round(logged, len(dataset.items), settings.recommender.steps, ratio, settings.seed, number)


def plan_shards(experiment: Experiment) -> list[list[int]]:
    """The first round's blocks for each shard. With no strategy there is one shard, and it is empty."""
    settings = experiment.settings.augmentation
    if settings.strategy == "none":
        return [[]]
    blocks = plan_round(experiment, 1).blocks
    return [shard.tolist() for shard in np.array_split(np.arange(blocks), min(settings.shards, blocks))]


@dataclass(frozen=True)
class Augmenter:
    experiment: Experiment
    simulator: NeuralModel
    trend: TrendPrior | None

    @cached_property
    def priors(self) -> PriorTable:
        return self.experiment.priors(self.trend)

    def rollout(self, recommender: NeuralModel) -> Rollout:
        run, snapshot = self.experiment, self.experiment.replay.end_of_training
        return Rollout(
            recommender, self.simulator, snapshot, self.priors, run.hide_seen, run.settings.augmentation
        )

    def counterfactuals(
        self, recommender: NeuralModel, number: int, blocks: Iterable[int] | None = None
    ) -> list[Histories]:
        plan = plan_round(self.experiment, number)
        blocks = range(plan.blocks) if blocks is None else list(blocks)
        progress, generated = Progress(f"counterfactuals, round {number}"), []
        for done, histories in enumerate(plan.generate(self.rollout(recommender), blocks), 1):
            generated.append(histories)
            progress(done / len(blocks))
        return generated


def train_rounds(
    augmenter: Augmenter, pretrained: Fitted, first_round: Sequence[Histories], store: FileStore | None = None
) -> list[Fitted]:
    """The control, and the augmented model unless there is no strategy. Each is its best round's."""
    experiment, settings = augmenter.experiment, augmenter.experiment.settings.augmentation
    if settings.strategy == "none":
        return [blended(experiment, pretrained.copy(CONTROL))]
    checkpoints = _Checkpoints(store, pretrained)
    latest = dict.fromkeys((CONTROL, AUGMENTED), pretrained)
    rounds: list[dict[str, Fitted]] = []
    for number in range(1, settings.rounds + 1):
        before = latest[AUGMENTED]
        if saved := checkpoints.load(number):
            say(f"round {number}: restored from its checkpoint")
            latest = saved
        else:
            generated = first_round if number == 1 else augmenter.counterfactuals(before.network, number)
            latest = _train_round(augmenter, latest, generated, number)
            checkpoints.save(number, latest)
        rounds.append(latest)
        if _score(latest[AUGMENTED]) <= _score(before):
            break
    # The control may also stay as it was pretrained, so augmentation has to beat that too.
    control = max([pretrained, *(models[CONTROL] for models in rounds)], key=_score)
    augmented = max((models[AUGMENTED] for models in rounds), key=_score)
    # Logged clicks are given up only where random impressions can show what was gained for them.
    allowed_loss = AUGMENTATION_ALLOWANCE / 2 * bool(experiment.dataset.random.any())
    chosen = [
        (replace(best.copy(name), curve=latest[name].curve), loss)
        for name, best, loss in ((CONTROL, control, None), (AUGMENTED, augmented, allowed_loss))
    ]
    return in_threads(lambda choice: blended(experiment, *choice), chosen)


def _train_round(
    augmenter: Augmenter, models: dict[str, Fitted], generated: Sequence[Histories], number: int
) -> dict[str, Fitted]:
    experiment, recipe = augmenter.experiment, augmenter.experiment.settings.recommender
    recipe = replace(recipe, epochs=1, learning_rate=recipe.learning_rate * FINE_TUNING_RATE)
    dataset, counterfactual = experiment.dataset, [Histories.concatenate(generated)]
    data = TrainingData(dataset.items, dataset.training, augmenter.priors, counterfactual)

    def trained(name: str) -> Fitted:
        model, seed = models[name].copy(name), experiment.settings.seed + number
        own, progress = replace(data, is_control=name == CONTROL), Progress(f"{name}, round {number}")
        (epoch,) = train(model.network, own, recipe, seed, experiment.validate, progress)
        return replace(model, curve=[*model.curve, epoch | {"round": number}])

    names, on_cpu = (CONTROL, AUGMENTED), models[CONTROL].network.device.type == "cpu"
    return dict(zip(names, in_threads(trained, names) if on_cpu else map(trained, names), strict=True))


def _score(fitted: Fitted) -> float:
    """On validation: of the latest round, or before any, of the best epoch, whose weights were kept."""
    last = fitted.curve[-1]
    return last["score"] if "round" in last else max(epoch["score"] for epoch in fitted.curve)


class _Checkpoints:
    """Named after the pretrained weights, so that a run resumed from an earlier step starts afresh."""

    def __init__(self, store: FileStore | None, pretrained: Fitted) -> None:
        self.store = store
        self.prefix = f"checkpoints/{hashlib.sha256(pretrained.pack()).hexdigest()[:16]}"

    def load(self, number: int) -> dict[str, Fitted] | None:
        file = self.store.get(f"{self.prefix}-{number}") if self.store else None
        if file is None:
            return None
        try:
            return {
                role: Fitted.unpack(data.tobytes()) for role, data in unpack(file.read_bytes())[1].items()
            }
        except CaserecError as error:
            say(f"round {number}: training it again. {error}")
            return None

    def save(self, number: int, models: dict[str, Fitted]) -> None:
        if self.store:
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder) / "checkpoint"
                file.write_bytes(
                    pack({}, {role: np.frombuffer(m.pack(), np.uint8) for role, m in models.items()})
                )
                self.store.put(f"{self.prefix}-{number}", file)
