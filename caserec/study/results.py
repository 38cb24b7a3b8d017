"""From each row's outcomes under its seeds to every figure and test, as plain data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

import numpy as np

from caserec.config import BASELINES
from caserec.evaluation import metrics
from caserec.evaluation.cases import Cases
from caserec.evaluation.intervals import Bootstrap
from caserec.evaluation.off_policy import WeightedSlates
from caserec.evaluation.scorecard import Truth
from caserec.evaluation.significance import holm, paired_p_value
from caserec.study.bench import Bench
from caserec.study.design import Row
from caserec.study.pieces import Piece

Outcomes = Mapping[str, Sequence[Piece]]  # of each row, by seed


@dataclass(frozen=True)
class Column:
    """A metric of each case, averaged over the seeds, for the rows that have it."""

    part: str
    metric: str
    bootstrap: Bootstrap
    values: Mapping[str, np.ndarray]

    def test(self, model: str, against: str) -> dict[str, Any]:
        difference = self.values[model] - self.values[against]
        names = {"part": self.part, "metric": self.metric, "model": model, "against": against}
        return names | {
            "lead": self.bootstrap.mean(difference),
            "p": paired_p_value(difference, self.bootstrap.user),
        }


def gather(bench: Bench, rows: Sequence[Row], outcomes: Outcomes, truth: Truth | None) -> dict[str, Any]:
    entries = {row.name: _entry(bench, row, outcomes[row.name]) for row in rows}
    columns = list(_columns(bench, outcomes, truth))
    for column in columns:
        for name, values in column.values.items():
            entries[name].setdefault(column.part, {})[column.metric] = column.bootstrap.mean(values)
    cases = {"test": bench.test.description()}
    if any(row.on_random_exposure for row in rows) and len(bench.exposures):
        counts = {"groups": len(bench.random_groups), "slates": len(bench.exposures)}
        cases["random"] = {"cases": len(bench.random_clicks.cases), **counts}
    models = [row.name for row in rows if row.section == "models"]
    baselines = [name for name in models if name in BASELINES]

    def best(names: Iterable[str]) -> str | None:
        return max(names, key=lambda name: entries[name]["validation"]["score"], default=None)

    return {
        "rows": entries,
        "cases": cases,
        "tests": _tests(rows, baselines, columns),
        "best": best(models),
        "best_baseline": best(baselines),
        "hide_seen": bench.experiment.hide_seen,
        "profile": bench.experiment.dataset.profile,
    }


def _entry(bench: Bench, row: Row, seeds: Sequence[Piece]) -> dict[str, Any]:
    first = seeds[0].values
    entry = {
        "section": row.section,
        "is_baseline": row.name in BASELINES,
        **row.labels,
        "params": first["params"],
        "curve": first["curve"],
        "seconds": _mean([seed.values["seconds"] for seed in seeds]),
        "test": _mean([seed.values["breadth"] for seed in seeds]),
        "seeds": [
            {"test_ndcg_at_10": float(metrics.ndcg(seed.arrays["test"], 10).mean())}
            | _stopping(seed.values["curve"])
            for seed in seeds
        ],
    }
    if "validation" in first:
        entry["validation"] = _mean([seed.values["validation"] for seed in seeds])
    if "lists" in seeds[0].arrays:
        # The sums are linear, so their mean is that of serving a seed drawn at random.
        names = [column.name for column in fields(WeightedSlates) if column.name != "lists"]
        sums = {name: np.mean([seed.arrays[name] for seed in seeds], axis=0) for name in names}
        entry["off_policy"] = bench.exposures.estimate(WeightedSlates(seeds[0].arrays["lists"], **sums))
    return entry


def _mean(values: Sequence[Any]) -> Any:
    """Of numbers, or of tables of them."""
    if isinstance(values[0], dict):
        return {key: _mean([each[key] for each in values]) for key in values[0]}
    return float(np.mean(values))


def _stopping(curve: Sequence[Mapping[str, float]]) -> dict[str, int]:
    scores = [epoch["score"] for epoch in curve if "round" not in epoch]
    return {"epochs": len(scores), "best_epoch": int(np.argmax(scores)) + 1} if scores else {}


def _columns(bench: Bench, outcomes: Outcomes, truth: Truth | None) -> Iterator[Column]:
    def stacked(array: str) -> dict[str, np.ndarray]:
        having = {name: seeds for name, seeds in outcomes.items() if array in seeds[0].arrays}
        return {name: np.stack([seed.arrays[array] for seed in seeds]) for name, seeds in having.items()}

    for part, scorecard in (("test", bench.test), ("random", bench.random_clicks)):
        if ranks := stacked(part):
            for metric, k in product((metrics.recall, metrics.ndcg), metrics.CUTOFFS):
                values = {name: metric(rank, k).mean(0) for name, rank in ranks.items()}
                yield Column(part, f"{metric.__name__}_at_{k}", scorecard.bootstrap, values)
    if aucs := stacked("group_auc"):
        values = {name: auc.mean(0) for name, auc in aucs.items()}
        yield Column("random", "group_auc", Bootstrap(bench.random_groups.first.users), values)
    if truth and (lists := stacked("lists")):
        values = {name: _true_rates(bench.exposures.slates, each, truth) for name, each in lists.items()}
        yield Column("random", "true_click_rate", bench.exposures.bootstrap, values)


def _true_rates(slates: Cases, lists: np.ndarray, truth: Truth) -> np.ndarray:
    dataset, now = slates.replay.dataset, slates.requests.now
    assert now is not None
    users = dataset.users.decode(slates.users).tolist()
    return np.mean([truth(users, now, dataset.items.decode(seed)) for seed in lists], axis=(0, 2))


def _tests(rows: Sequence[Row], baselines: Sequence[str], columns: Sequence[Column]) -> dict[str, Any]:
    """Each table or figure is one family of tests, corrected together."""
    ours = [
        row.name for row in rows if row.section in ("models", "clicks-only") and row.name not in baselines
    ]
    pairs = [*product(ours, baselines), ("caserec-s", "caserec-r")]
    logged = [column for column in columns if column.part == "test"]
    ndcg = [column for column in logged if column.metric == "ndcg_at_10"]
    families = {
        "table-1": (pairs, logged),
        "table-2": (pairs, [column for column in columns if column.part == "random"]),
        "figure-4": ([(row.name, row.labels["control"]) for row in rows if "control" in row.labels], ndcg),
        "figure-5": ([(row.labels["of"], row.name) for row in rows if row.section == "ablations"], ndcg),
    }
    corrected = {}
    for family, (compared, among) in families.items():
        tests = [
            column.test(*pair) for pair in compared for column in among if set(pair) <= set(column.values)
        ]
        adjusted = holm(np.array([test["p"] for test in tests]))
        corrected[family] = [test | {"p_holm": float(p)} for test, p in zip(tests, adjusted, strict=True)]
    return corrected
