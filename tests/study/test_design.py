import tomllib
from dataclasses import replace

import pytest

from caserec.config import BASELINES, Settings
from caserec.config.load import resolve_settings
from caserec.errors import CaserecError
from caserec.pipeline.files import FolderStore
from caserec.study.best_settings import best_settings
from caserec.study.cost import work_left
from caserec.study.design import PAPER, Design
from caserec.study.pieces import Piece, Pieces
from caserec.study.search import search, tunable


def identities(**layer):
    design = Design(resolve_settings(layer), timed=True)
    return {
        row.name: row.identity
        for family in design.families
        for row in design.rows(family, design.settings.seed)
    }


def changed_rows(**layer):
    before = identities()
    return {name for name, identity in identities(**layer).items() if identity != before[name]}


def test_a_setting_changes_the_rows_that_read_it_and_no_others():
    everything = set(identities())
    assert changed_rows(gru4rec={"dropout": 0.4}) == {"gru4rec"}
    assert changed_rows(simulator={"epochs": 2}) == {"caserec", "caserec-clicks"}
    papers = {name for name in everything if name.startswith(("caserec-r", "caserec-s"))}
    assert changed_rows(study={"paper": {"simulator": {"epochs": 2}}}) == papers
    assert changed_rows(seed=1) == changed_rows(evaluation={"hide_seen": "nothing"}) == everything
    assert not changed_rows(
        study={"seeds": 2}, registry={"experiment": "other"}, inputs={"logs": "moved.csv"}
    )


def test_strategies_ratios_and_ablations_share_what_they_can(tmp_path):
    study = {"models": ["caserec-r", "caserec-s"], "seeds": 1, "trials": 1, "ratios": [0.5, 2]}
    design = Design(
        resolve_settings({"study": study | {"paper": {"augmentation": {"ratio": 0.5}}}}), timed=False
    )
    fits, _ = work_left(design, Pieces(FolderStore(tmp_path), "log"))
    kinds = [fit.kind for fit in fits]
    assert {kind: kinds.count(kind) for kind in kinds} == {"pretrained": 3, "simulator": 1, "rounds": 6}


def test_every_model_with_settings_is_tuned_and_the_count_of_fits_says_so(tmp_path):
    assert set(tunable(Design(Settings(), timed=True))) == {PAPER, "caserec", *BASELINES} - {
        "popularity",
        "trending",
    }
    settings = resolve_settings({"study": {"models": ["core", "ease", "trending"], "seeds": 3, "trials": 4}})
    fits, _ = work_left(Design(settings, timed=False), Pieces(FolderStore(tmp_path), "log"))
    assert sorted(fit.kind for fit in fits) == ["core"] * 6 + ["ease"] * 4


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"models": ["sasrek"]}, "not 'sasrek'"),
        ({"models": []}, "cannot be empty"),
        ({"models": ["trending"]}, "needs timestamps"),
        ({"experiments": ["table-9"]}, "study.experiments"),
        ({"ratios": [0]}, "above 0"),
        ({"paper": {"logs": {}}}, "takes only"),
        (
            {"paper": {"recommender": {"epoch": 1}}},
            "study.paper settings: there is no setting recommender.epoch",
        ),
    ],
)
def test_a_mistake_in_the_study_is_named(study, message):
    with pytest.raises(CaserecError, match=message):
        Design(resolve_settings({"study": study}), timed=False)


def test_the_best_settings_read_back_with_the_users_own():
    logs = {"query": "FROM logs WHERE \"a\\b\" <> 'é'\n", "feedback": [{"name": "like", "reward": 2}]}
    settings = resolve_settings({"preset": "quick", "logs": logs, "inputs": {"logs": ["a.csv", "b.csv"]}})
    tuned = {"caserec": {"dropout": 0.31}, PAPER: {"dropout": 0.32}, "ease": {"regularisation": 12.0}}
    design = Design(settings, True, tuned)
    again = resolve_settings(tomllib.loads(best_settings(design, best="ease")))
    assert (again.model, again.logs, again.inputs) == ("ease", settings.logs, settings.inputs)
    for family in tuned:
        assert Design(again, True).trial(family, {}).identity == design.trial(family, {}).identity
    assert again.recommender == replace(settings.recommender, dropout=0.31)


def test_a_search_starts_from_the_given_settings_repeats_itself_and_outlives_a_failure():
    def score(values, to_beat):
        if values["dropout"] > 0.4:
            raise CaserecError("Training diverged.")
        return -abs(values["dropout"] - 0.3)

    trials = search(score, {"dropout": 0.0}, 20, seed=0)
    assert len(trials) == 20 and trials[0] == {"values": {"dropout": 0.0}, "score": -0.3}
    assert None in [trial["score"] for trial in trials]
    assert max(trial["score"] or -1 for trial in trials) > -0.03
    assert search(score, {"dropout": 0.0}, 8, seed=0) == trials[:8]


def test_a_damaged_piece_is_made_again(tmp_path):
    pieces = Pieces(FolderStore(tmp_path), "log")
    pieces.put({"fit": 1}, Piece({"made": 1}))
    assert pieces.once({"fit": 1}, lambda: Piece({"made": 2})).values == {"made": 1}
    file = tmp_path / pieces.name({"fit": 1})
    file.write_bytes(file.read_bytes()[:-3])
    assert pieces.once({"fit": 1}, lambda: Piece({"made": 2})).values == {"made": 2}
