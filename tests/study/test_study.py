import csv
import json
import os
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from caserec.config.load import load_settings
from caserec.dataset import TEST
from caserec.evaluation.ranking import rank_cases
from caserec.operations.run_data import STUDY_FLOW, expire_study_pieces
from caserec.pipeline.files import KEPT, FolderStore
from caserec.pipeline.rounds import AUGMENTED
from caserec.report.study import exports, render_study, study_tables
from caserec.study import fits, pieces, search
from caserec.study.bench import GivenClicksOnly
from caserec.study.design import MODELS, PAPER
from caserec.study.job import StudyJob, begin
from caserec.tracking.store import connect
from caserec.units import DAY
from tests.study.tiny import study_settings
from tests.support import small_world, write_small_logs


def open_study(folder, settings, run="first"):
    stores = FolderStore(folder / run), FolderStore(folder / "kept")
    return StudyJob(json.loads(json.dumps(begin(settings, run, *stores))), *stores)


@pytest.fixture
def logs(workspace):
    return write_small_logs(workspace / "logs.parquet")


@pytest.fixture
def trained(monkeypatch):
    """The kind of each fit that is trained."""
    kinds, train = [], fits._train
    monkeypatch.setattr(fits, "_train", lambda kind, *rest: kinds.append(kind) or train(kind, *rest))
    return kinds


def test_a_study_reports_to_mlflow_and_keeps_its_pieces(workspace, logs, trained, capsys):
    settings = study_settings(logs, models=["popularity", "ease"], trials=3)
    job = open_study(workspace, settings)
    assert "4 fits to do" in capsys.readouterr().out
    job.report()
    assert sorted(trained) == ["ease"] * 3 + ["popularity"]

    client, parent = connect(), job.plan["run_id"]
    children = client.search_runs(["1"], f"tags.`mlflow.parentRunId` = '{parent}'")
    metrics = {child.data.tags["model"]: child.data.metrics for child in children}
    with open(client.download_artifacts(parent, "tables/table-1.csv")) as file:  # noqa: PTH123
        table = {row["Model"]: float(row["NDCG@10 high"]) for row in csv.DictReader(file)}
    assert table == pytest.approx(
        {name: each["test_ndcg_at_10_high"] for name, each in metrics.items()}, rel=1e-5
    )
    client.download_artifacts(parent, "best-settings.toml", str(workspace))
    best = load_settings(workspace / "best-settings.toml")
    assert best.ease.regularisation == search.best_values(job.searches["ease"])["regularisation"]

    trained.clear()
    again = open_study(workspace, settings, "again")
    assert "every fit is kept" in capsys.readouterr().out
    assert again.families_to_tune() == again.tasks_to_fit() == []
    open_study(workspace, study_settings(logs, models=["ease"], trials=4), "longer").results()
    assert trained == ["ease"]


@pytest.mark.parametrize(("edited", "is_reused"), [("models/network.py", False), ("report/charts.py", True)])
def test_a_piece_lasts_until_the_code_that_makes_it_changes(tmp_path, monkeypatch, edited, is_reused):
    kept = pieces.Pieces(FolderStore(tmp_path / "kept"), "rows")
    for width in (64, 32):
        package = tmp_path / f"caserec-{width}"
        (package / edited).parent.mkdir(parents=True)
        (package / edited).write_text(f"WIDTH = {width}")
        monkeypatch.setattr(pieces, "_PACKAGE", package)
        found = kept.once({"seed": 0}, lambda width=width: pieces.Piece({"width": width}))
    assert found.values["width"] == (64 if is_reused else 32)


def test_reading_a_piece_saves_it_from_expiry(tmp_path):
    kept = pieces.Pieces(FolderStore(tmp_path / STUDY_FLOW / KEPT / "_files"), "rows")
    for seed in (0, 1):
        kept.put({"seed": seed}, pieces.Piece({}))
        os.utime(kept.store.get(kept.name({"seed": seed})), (0, 0))
    kept.get({"seed": 0})
    assert expire_study_pieces(tmp_path, DAY, dry_run=False) == 1
    assert kept.get({"seed": 0}) and not kept.get({"seed": 1})


def test_tuning_never_reads_test_and_other_logs_share_no_piece(workspace, logs, trained):
    settings = study_settings(logs, models=["ease"], trials=2)
    job = open_study(workspace, settings)
    dataset, table = job.fitter.dataset, small_world().logs()
    test_users = dataset.users.decode(dataset.owners(np.flatnonzero(dataset.split == TEST)))
    flipped = table["clicked"].to_numpy() ^ np.isin(table["user_id"].to_pylist(), test_users)
    pq.write_table(table.set_column(2, "clicked", [flipped]), logs)
    assert open_study(workspace, settings, "flipped").searches == job.searches
    assert trained == ["ease"] * 4


@pytest.mark.slow
def test_every_model_and_experiment_reaches_the_report(workspace, logs, trained):
    job = open_study(workspace, study_settings(logs))
    results = job.results()
    assert (trained.count("simulator"), trained.count("pretrained")) == (2, 4)
    tables = study_tables(results)
    assert {row[0] for row in tables["table-1"].rows} == {
        *MODELS,
        "caserec-clicks",
        "caserec-r-clicks",
        "caserec-s-clicks",
    }
    assert (
        {row[0] for row in tables["table-2"].rows}
        == {row[0] for row in tables["off-policy"].rows}
        == set(MODELS)
    )
    assert [row[0] for row in tables["figure-5"].rows] == ["caserec-s", "No-Aug", "No-Enc", "No-Des"]
    assert len(results["tests"]["table-1"]) == (6 * 13 + 1) * 6
    assert render_study(results).count("<svg") == 4
    for table in tables.values():
        assert exports.as_latex(table).count("\\\\") == len(table.rows) + 1

    # Given only clicks, the model cannot see a skip, yet its lists still leave out what was skipped.
    (row, *_), cases = job.design.rows(PAPER, 0), job.bench.test.cases
    model = fits.model_in(job.fitter.fitted(row.fit), AUGMENTED).recommender
    blind = replace(model, model=GivenClicksOnly(model.model), hide_seen="shown")
    _, requests, snapshot = next(cases.periods())
    histories = requests.histories
    others = replace(
        requests, histories=replace(histories, item=np.where(histories.clicked, histories.item, 0))
    )
    assert blind.model.score(others, snapshot).equal(blind.model.score(requests, snapshot))
    assert not model.model.score(others, snapshot).equal(model.model.score(requests, snapshot))
    (row, _) = job.design.rows("caserec", 0)
    default = fits.model_in(job.fitter.fitted(row.fit), AUGMENTED).recommender.model
    assert (
        GivenClicksOnly(default).read(requests, snapshot).reranks == default.read(requests, snapshot).reranks
    )
    rows, case = cases.requests.histories.rows()
    assert not (rank_cases(blind, cases).lists[case] == histories.item[rows, None]).any()
