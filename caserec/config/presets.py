"""Named departures from the default settings."""

from typing import Any

from caserec.config import NEURAL_BASELINES
from caserec.config.imrl import QUICK_IMRL
from caserec.config.study import QUICK_STUDY

_QUICK = {"width": 32, "layers": 1, "steps": 32, "epochs": 3, "negatives": 256}

# Section 4.1.4. The paper does not give its dropout, learning rate, batch size or δ.
_PAPER = {
    "steps": 20,
    "state_length": 10,
    "width": 64,
    "layers": 2,
    "heads": 8,
    "max_history": 200,
    "reads_context": False,
    "exposure_loss": 0,
    "id_dropout": 0,
    "rare_impressions": 0,
    "spectral_start": False,
    "optimiser": "adamw",
    "dropout": 0.2,
    "epochs": 10,
}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "quick": {
        "recommender": _QUICK,
        "simulator": _QUICK,
        **dict.fromkeys(NEURAL_BASELINES, _QUICK),
        "bert4rec": _QUICK | {"epochs": 7},
        "dt": _QUICK | {"steps": 12, "state_length": 5},
        "ease": {"max_items": 2000},
        "augmentation": {"rounds": 1},
        "study": QUICK_STUDY,
        "imrl": QUICK_IMRL,
    },
    "paper": {
        "logs": {"split": "user"},
        "recommender": _PAPER
        | {"tokeniser": "decision", "relabel": True, "tied": False, "response_loss": 0, "negatives": 16_384},
        "simulator": _PAPER | {"tokeniser": "state-action"},
        "augmentation": {"strategy": "self-improving", "length": 10, "soft_labels": False},
    },
}
