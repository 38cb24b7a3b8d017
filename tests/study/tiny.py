from caserec.config import NEURAL_BASELINES
from tests.support import TINY, tiny_settings

_NETWORK = TINY["recommender"] | {"steps": 6, "state_length": 3, "heads": 2}
STUDY = dict.fromkeys(NEURAL_BASELINES, TINY["sasrec"]) | {
    "logs": {"split": "user"},
    "evaluation": {"snapshot_minutes": 1440, "max_cases": 100},
    "study": {
        "seeds": 1,
        "trials": 1,
        "ratios": [0.1],
        "paper": {
            "recommender": _NETWORK | {"max_history": 10},
            "simulator": _NETWORK | {"max_history": 10},
            "augmentation": {"rounds": 1, "length": 2, "ratio": 0.1},
        },
    },
}


def study_settings(logs="logs.csv", *overrides, **study):
    return tiny_settings(logs, STUDY, *overrides, {"study": study})
