"""A study's tables, apart from how they are written. Each is there only if the study has data for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import stdev
from typing import Any

from caserec.evaluation.metrics import CUTOFFS
from caserec.report.formats import count, label
from caserec.report.tables import Cell, Figure

ALPHA = 0.05
ABLATIONS = {"noaug": "No-Aug", "noenc": "No-Enc", "nodes": "No-Des"}
_ACCURACY = [f"{metric}_at_{k}" for metric in ("recall", "ndcg") for k in CUTOFFS]
_MARKS = f"* is ahead of every baseline and † behind at least one, at p < {ALPHA} after Holm's correction."
_FEW_IMPRESSIONS = 30

Results = dict[str, Any]


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def study_tables(results: Results) -> dict[str, Table]:
    tables = {
        "table-1": _accuracy(results),
        "table-2": _random_exposure(results),
        "off-policy": _off_policy(results),
        "figure-3": _coverage(results),
        "figure-4": _ratios(results),
        "figure-5": _ablations(results),
        "training": _training(results),
        "tuning": _tuning(results),
        "tests": _tests(results),
    }
    return {name: table for name, table in tables.items() if table.rows}


def rows_of(results: Results, *sections: str) -> dict[str, Any]:
    """CaseRec's variants, and then the baselines."""
    rows = [(name, entry) for name, entry in results["rows"].items() if entry["section"] in sections]
    return dict(sorted(rows, key=lambda row: (row[1]["is_baseline"], row[1].get("of", row[0]) != "caserec")))


def _accuracy(results: Results) -> Table:
    cases = results["cases"]["test"]
    rows: list[list[Cell]] = [
        [name, *_marked(results, "table-1", name, "test", _ACCURACY)]
        for name in rows_of(results, "models", "clicks-only")
    ]
    note = (
        f"{count(cases['cases'], 'test click')} by {count(cases['users'], 'user')}; "
        f"{count(results['study']['seeds'], 'seed')}. {_MARKS}"
    )
    if rows_of(results, "clicks-only"):
        note += " A row ending in -clicks is the same model, given only clicks at test time."
    return Table("Table 1. Predicting the next click", note, ["Model", *map(label, _ACCURACY)], rows)


def _random_exposure(results: Results) -> Table:
    cases = results["cases"].get("random", {"cases": 0, "groups": 0})
    metrics = _ACCURACY + ["group_auc"] * bool(cases["groups"])
    names = rows_of(results, "models") if cases["cases"] else {}
    note = (
        f"{count(cases['cases'], 'click')} on randomly exposed items, ranked in the whole catalogue. "
        f"AUC orders {count(cases['groups'], 'group')} of one user's random impressions. {_MARKS}"
    )
    rows: list[list[Cell]] = [[name, *_marked(results, "table-2", name, "random", metrics)] for name in names]
    return Table(
        "Table 2. Trained on logged, tested on random exposure", note, ["Model", *map(label, metrics)], rows
    )


def _marked(results: Results, family: str, name: str, part: str, metrics: Sequence[str]) -> Iterator[Figure]:
    rows = results["rows"]
    tests = [
        test
        for test in results["tests"][family]
        if test["model"] == name and rows[test["against"]]["is_baseline"]
    ]
    for metric in metrics:
        leads = [
            test["lead"]["value"] * (test["p_holm"] < ALPHA) for test in tests if test["metric"] == metric
        ]
        least = min(leads, default=0)
        yield Figure(rows[name][part][metric], "*" if least > 0 else "†" if least < 0 else "")


def _off_policy(results: Results) -> Table:
    entries = {name: entry for name, entry in rows_of(results, "models").items() if "off_policy" in entry}
    truth = ["true_click_rate"] * any(
        "true_click_rate" in entry.get("random", {}) for entry in entries.values()
    )
    rows = []
    for name, entry in entries.items():
        rate = entry["off_policy"]
        size = rate["effective_sample_size"] if rate else 0
        estimates = [
            Figure(rate[key], "?" * (size < _FEW_IMPRESSIONS)) if rate else None
            for key in ("snips", "doubly_robust")
        ]
        rows.append([name, *estimates, f"{size:.0f}", *_marked(results, "table-2", name, "random", truth)])
    slates = count(results["cases"]["random"]["slates"] if rows else 0, "test slate")
    note = (
        f"The chance of a click on an item of the top ten, from {slates} with known propensities. "
        f"? rests on under {_FEW_IMPRESSIONS} effective impressions, so its interval may be too narrow."
    )
    header = ["Model", "SNIPS", "Doubly robust", "Effective sample size", *map(label, truth)]
    return Table("Off-policy click rate", note + f" {_MARKS}" * len(truth), header, rows)


def _coverage(results: Results) -> Table:
    metrics = [f"coverage_at_{k}" for k in CUTOFFS]
    rows: list[list[Cell]] = [
        [name, *(Figure(entry["test"][metric]) for metric in metrics)]
        for name, entry in rows_of(results, "models").items()
    ]
    return Table(
        "Figure 3. Coverage",
        "The share of the catalogue in any test list.",
        ["Model", *map(label, metrics)],
        rows,
    )


def _lead(test: dict[str, Any]) -> list[Cell]:
    return [Figure(test["lead"], is_lead=True), f"{test['p_holm']:.2g}"]


def _ratios(results: Results) -> Table:
    rows = []
    for test in results["tests"]["figure-4"]:
        entry, control = (results["rows"][test[role]] for role in ("model", "against"))
        figures = (Figure(each["test"]["ndcg_at_10"]) for each in (entry, control))
        rows.append([entry["of"], f"{entry['ratio']:g}", *figures, *_lead(test)])
    note = "A control trains as long with no counterfactuals, or stays as pretrained if that was better."
    header = ["Model", "Ratio", "NDCG@10", "Its control", "Lead", "Holm p"]
    return Table("Figure 4. The augmentation ratio", note, header, rows)


def _ablations(results: Results) -> Table:
    entries, tests = results["rows"], results["tests"]["figure-5"]
    rows: list[list[Cell]] = [
        [test["model"], Figure(entries[test["model"]]["test"]["ndcg_at_10"]), None, None]
        for test in tests[:1]
    ]
    for test in tests:
        name = ABLATIONS[test["against"].rpartition("-")[2]]
        rows.append([name, Figure(entries[test["against"]]["test"]["ndcg_at_10"]), *_lead(test)])
    note = (
        "No-Aug is the control. No-Enc averages the state's items in place of the GRU. "
        "No-Des predicts the next item shown, clicked or not."
    )
    return Table("Figure 5. Ablations", note, ["Model", "NDCG@10", "caserec-s's lead", "Holm p"], rows)


def unfinished(results: Results) -> list[str]:
    """The models that were still improving in their last allowed epoch, under most seeds."""
    return [
        name
        for name, entry in rows_of(results, "models").items()
        if 2 * sum(seed.get("best_epoch", 0) == entry["params"].get("epochs") for seed in entry["seeds"])
        > len(entry["seeds"])
    ]


def _training(results: Results) -> Table:
    rows, has_spread = [], results["study"]["seeds"] > 1
    for name, entry in rows_of(results, "models").items():
        ndcg = [seed["test_ndcg_at_10"] for seed in entry["seeds"]]
        epochs = " ".join(
            f"{seed['best_epoch']}/{seed['epochs']}" for seed in entry["seeds"] if "epochs" in seed
        )
        spread = [f"{stdev(ndcg):.4f}"] if has_spread else []
        validation = f"{entry['validation']['validation_ndcg_at_10']:.4f}"
        rows.append([name, validation, *spread, epochs or None, f"{entry['seconds']:.0f}"])
    note = "CPU time is for one seed, with the simulator and the control where a model has them."
    header = [
        "Model",
        "Validation NDCG@10",
        *["Test NDCG@10's deviation over seeds"] * has_spread,
        "Epoch kept/run",
        "CPU seconds",
    ]
    return Table("Training", note, header, rows)


def _tuning(results: Results) -> Table:
    rows = [
        [
            family,
            str(number),
            None if trial["score"] is None else f"{trial['score']:.4f}",
            ", ".join(f"{name} {value:g}" for name, value in trial["values"].items()),
        ]
        for family, trials in results["searches"].items()
        for number, trial in enumerate(trials, 1)
    ]
    note = "The first trial is the settings as given. caserec-r and caserec-s share the trials of paper."
    return Table("Tuning", note, ["Model", "Trial", "Validation NDCG@50", "Settings"], rows)


def _tests(results: Results) -> Table:
    rows = [
        [family, test["model"], test["against"], label(test["metric"]), f"{test['p']:.2g}", *_lead(test)]
        for family, tests in results["tests"].items()
        for test in tests
    ]
    note = "Two-sided, paired by case and clustered by user. A table's tests are corrected together."
    return Table("Paired tests", note, ["For", "Model", "Against", "Metric", "p", "Lead", "Holm p"], rows)
