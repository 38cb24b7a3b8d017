import json
from dataclasses import asdict

import pytest

from caserec.config.load import load_settings, resolve_settings
from caserec.config.presets import PRESETS
from caserec.errors import CaserecError


def test_options_win_over_the_file_and_the_file_over_its_preset():
    file = {"preset": "paper", "seed": 1, "recommender": {"heads": 4}}
    settings = resolve_settings(file, {"seed": 2})
    assert (settings.seed, settings.recommender.heads, settings.recommender.steps) == (2, 4, 20)


def test_the_paper_preset_is_section_4_1_4():
    settings = resolve_settings({"preset": "paper"})
    for model in (settings.recommender, settings.simulator):
        sizes = (model.steps, model.state_length, model.width, model.layers, model.heads, model.max_history)
        assert sizes == (20, 10, 64, 2, 8, 200)
    assert (settings.augmentation.length, settings.logs.split) == (10, "user")


@pytest.mark.parametrize("preset", PRESETS)
def test_settings_survive_json(preset):
    settings = resolve_settings({"preset": preset, "inputs": {"logs": ["a.csv", "b.csv"]}})
    assert resolve_settings(json.loads(json.dumps(asdict(settings)))) == settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[recommender]\nwidht = 3", "there is no setting recommender.widht"),
        ("[recomender]\nwidth = 3", "there is no setting recomender"),
        ("[augmentation]\nratio = 'lots'", "augmentation.ratio = 'lots'"),
        ("[augmentation]\nratio = 0", "ratio must be above 0"),
        ("[augmentation]\nratio = nan", "ratio must be above 0"),
        ("[recommender]\nheads = 5", "multiple of heads"),
        ("model = 'GRU4Rec'", "model must be one of caserec, gru4rec"),
        ("[recommender]\nnetwork = 'core'", "network is part of this model"),
        ("[bert4rec]\ntokeniser = 'impression'", "tokeniser is part of this model"),
        ("[sasrec]\nmask_share = 0.5", "there is no setting sasrec.mask_share"),
        ("preset = 'fast'", "preset must be one of"),
        ("[inputs]\nlogs = ''", "empty"),
        ("seed = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(text, message, tmp_path):
    (tmp_path / "my.toml").write_text(text)
    with pytest.raises(CaserecError, match=message):
        load_settings(tmp_path / "my.toml")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "my.toml").write_bytes(b"\xef\xbb\xbfseed = 3\r\n")
    assert load_settings(tmp_path / "my.toml").seed == 3
