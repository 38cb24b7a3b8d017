"""Results in the shape that a run makes, with figures that a test can rely on."""

from caserec.evaluation.metrics import CUTOFFS


def estimate(value, margin=0.01):
    return {"value": value, "low": value - margin, "high": value + margin}


def accuracy(value):
    return {f"{metric}_at_{k}": estimate(value) for metric in ("recall", "ndcg") for k in CUTOFFS}


def curve(scores, rounds=()):
    def step(score):
        return {"train_loss": 5 - score, "score": score, "validation_ndcg_at_10": score - 0.03}

    later = [step(score) | {"round": number} for number, score in enumerate(rounds, 1)]
    return [*map(step, scores), *later]


def model(ndcg, steps=()):
    breadth = {f"coverage_at_{k}": estimate(0.07) for k in CUTOFFS} | {"head_share_at_10": estimate(0.36)}
    leads = ("test_ndcg_at_10", "test_true_reward_at_10", "random_group_auc", "random_group_ndcg")
    group = {"cases": 1234, **estimate(ndcg)}
    return {
        "validation": accuracy(ndcg + 0.05),
        "test": accuracy(ndcg) | breadth | {"true_reward_at_10": estimate(ndcg + 0.2)},
        "random": accuracy(ndcg / 2) | {"group_auc": estimate(ndcg + 0.4), "group_ndcg": estimate(0.7)},
        "caserec_lead": {name: estimate(0.3 - ndcg) for name in leads},
        "slices": {"history_length": {"0": group, "1–9": group}, "item_age": {"older": group}},
        "curve": list(steps),
        "params": {"width": 32} if steps else {},
    }


def prediction(auc):
    figures = {"auc": estimate(auc), "log_loss": estimate(0.5), "calibration_error": estimate(0.02)}
    return {
        part: {"figures": figures, "reliability": [[0.1, 0.12], [0.5, 0.45]]} for part in ("test", "random")
    }


def profile():
    part = {"impressions": 14_000, "clicks": 3_800, "random": 800}
    return {
        "sources": [{"format": "impressions", "example": "a.csv", "files": 3, "columns": {"user": "uid"}}],
        "impressions": 150_000,
        "clicks": 37_816,
        "users": 3_000,
        "items": 1_496,
        "earlier_clicks": 0,
        "click_rate": 0.252,
        "feedback": {"skip": 112_184, "click": 37_816},
        "history_length": {"shortest": 2, "median": 32, "p90": 108, "longest": 708},
        "repeat_share": {"impressions": 0.02, "clicks": 0.02},
        "slates": {"count": 37_536, "mean_size": 3.996, "largest": 6},
        "first_time": 1_740_960_000_000_000,
        "last_time": 1_742_169_540_000_000,
        "dropped": [
            {
                "reason": "unreadable time",
                "rejected": True,
                "rows": 7,
                "examples": [{"file": "a.csv", "line": 12, "value": "yesterday"}],
            }
        ],
        "split": dict.fromkeys(("train", "validation", "test"), part)
        | {
            "by": "time",
            "after_champion": False,
            "validation_from": 1_741_971_800_000_000,
            "test_from": 1_742_073_500_000_000,
        },
        "fingerprint": "72097650a2ca454a",
    }


def full_results():
    epochs = (0.25, 0.28, 0.27)
    models = {
        "caserec": model(0.3, curve(epochs, [0.3])),
        "caserec-noaug": model(0.295, curve(epochs, [0.29])),
        "sasrec": model(0.2, curve([0.2, 0.21])),
        "trending": model(0.25),
        "popularity": model(0.1),
    }
    cases = {"cases": 3825, "users": 888, "share_unseen_in_training": 0.065, "share_unknowable": 0.002}
    simulator = {"curve": [{"train_loss": 0.4, "score": -0.5, "validation_log_loss": 0.5}], "params": {}}
    sample = {"user_id": "u1", "history": ["i1", "i2"], "history_clicked": [False, True], "answer": "i4"}
    return {
        "models": models,
        "cases": {"validation": cases, "test": dict(cases), "random": cases | {"groups": 80}},
        "hide_seen": "shown",
        "click_prediction": {
            "counting": prediction(0.71),
            "served": prediction(0.76),
            "simulator": prediction(0.74) | simulator,
        },
        "samples": [sample | {"lists": {name: ["i3", "i4"] for name in models} | {"popularity": ["i5"]}}],
        "augmentation": {"kept": True, "reason": "Augmentation did no worse than its control."},
        "challenger": {"model": "caserec", "reason": "No baseline beats caserec on validation."},
        "registration": {
            "name": "shop",
            "version": "2",
            "promoted": True,
            "reason": "It beats popularity.",
            "champion": "2",
        },
        "profile": profile(),
    }
