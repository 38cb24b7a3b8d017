"""What a scheduled run may leave out: all its work if nothing changed, or training from scratch."""

import hashlib
import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from caserec.config import BASELINES, Settings
from caserec.dataset import Dataset
from caserec.tracking.registry import Registry
from caserec.units import DAY

if TYPE_CHECKING:
    from caserec.serving.stored import StoredModel

# The settings that shape a model. Where it runs, and when, do not.
_LEARNING = ("seed", "model", "logs", "recommender", "simulator", *BASELINES, "augmentation", "evaluation")


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def run_identity(
    settings: Settings, sources: str | None = None, dataset: Dataset | None = None
) -> dict[str, str]:
    """Version tags that say what was trained: by the files, which is quick, and by what they hold."""
    learning = {name: values for name, values in settings.in_use().items() if name in _LEARNING}
    tags = {} if sources is None else {"settings_and_files": _digest(learning, sources)}
    if dataset is not None:
        features = pa.table({}) if dataset.features is None else dataset.features.sort_by("item_id")
        content = hashlib.sha256()
        for batch in features.combine_chunks().to_batches():
            content.update(batch.serialize())
        tags["settings_and_data"] = _digest(learning, dataset.profile["fingerprint"], content.hexdigest())
    return tags


def already_trained(registry: Registry, identity: dict[str, str]) -> str | None:
    """Why there is nothing to do, if a version, champion or not, came from these data and settings."""
    for version in registry.versions(**identity):
        trained = f"{registry.name} version {version.version}"
        return f"Nothing to do: the data and settings have not changed since {trained}."
    return None


def may_start_warm(settings: Settings, dataset: Dataset, champion: "StoredModel") -> bool:
    from caserec.models.neural import NeuralModel

    card, profile = champion.card, dataset.profile
    if not card["model"] == settings.model == "caserec" or not profile["split"]["after_champion"]:
        return False
    if profile["last_time"] - card["fully_trained_until"] >= settings.retraining.full_every_days * DAY:
        return False
    model = champion.predictor().recommender.model
    return (
        isinstance(model, NeuralModel)
        and card["settings"]["recommender"] == asdict(settings.recommender)
        and list(settings.logs.rewards.items()) == list(zip(card["feedback"], model.rewards, strict=True))
        and bool(card["settings"]["inputs"]["items"]) == bool(settings.inputs.items)
        and model.content.can_read(dataset.features)
    )
