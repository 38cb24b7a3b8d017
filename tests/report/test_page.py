import re
import subprocess
import sys

import matplotlib
import pytest

from caserec.report.tables import Scale
from tests.report.page import Page
from tests.report.results import curve, estimate, full_results, model

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(scope="module")
def page():
    return Page(full_results())


@pytest.mark.parametrize(
    ("part", "text"),
    [
        ("h1", "caserec is significantly ahead of the best baseline, trending"),
        ("comparison", "3,825 test clicks by 888 users"),
        ("comparison", "0.2000 [0.1900, 0.2100] +0.1000 [+0.0900, +0.1100] caserec ahead"),
        ("comparison", "0.2950 [0.2850, 0.3050] +0.0050 [−0.0050, +0.0150] not significant"),
        ("random-exposure", "trending 0.6500 [0.6400, 0.6600] +0.0500"),
        ("true-reward", "sasrec 0.4000 [0.3900, 0.4100] +0.1000"),
        ("learning", "Training ● caserec ■ sasrec"),
        ("learning", "Augmentation ● caserec ◆ caserec-noaug"),
        ("calibration", "click_probability 0.7600"),
        ("calibration", "simulator 0.7400"),
        ("calibration", "counting 0.7100"),
        ("breadth", "36.0% [35.0%, 37.0%]"),
        ("slices", "older 1,234 clicks"),
        ("samples", "trending i3 i4 position 2"),
        ("samples", "popularity i5 missed"),
        ("profile", "2025-03-03 00:00 UTC to 2025-03-16 23:59 UTC"),
        ("profile", "7 rejected: unreadable time a.csv line 12"),
    ],
)
def test_each_part_gives_its_figures(page, part, text):
    assert text in page.text(part)


def test_the_page_runs_and_fetches_nothing(page):
    assert not {tag for tag, _ in page.elements} & {"script", "link", "img", "image", "iframe", "a"}
    assert "@import" not in page.html
    targets = re.findall(r'(?:href="|src="|url\()([^")]*)', page.html)
    ids = [attributes["id"] for _, attributes in page.elements if "id" in attributes]
    assert len(ids) == len(set(ids))
    assert targets
    assert set(targets) <= {f"#{name}" for name in ids}


def test_the_page_is_the_same_whatever_the_users_matplotlib_settings(page):
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert Page(full_results()).html == page.html
        assert matplotlib.rcParams["axes.facecolor"] == "black"


def test_users_text_is_shown_as_written_and_never_drawn():
    def awkward(name):
        return f"<{name} x=\"'>&amp;$\\frac$ {{{{7}}}} 商品"

    results = full_results()
    profile, sample = results["profile"], results["samples"][0]
    results["models"][awkward("model")] = model(0.28, curve([0.1], [0.2])) | {
        "params": {"a": awkward("setting")}
    }
    results["registration"] |= {"name": awkward("registered"), "reason": awkward("reason")}
    sample |= {"user_id": awkward("user"), "answer": awkward("answer"), "history": [awkward("seen"), "i2"]}
    sample["lists"]["caserec"] = [awkward("listed")]
    profile["sources"][0] |= {"example": awkward("file"), "columns": {"user": awkward("column")}}
    profile["feedback"] = {awkward("feedback"): 1}
    profile["dropped"][0]["examples"] = [{"file": "\udcff.csv", "line": 1, "value": awkward("cell")}]
    page = Page(results)
    names = "model setting registered reason user answer seen listed file column feedback cell"
    for name in names.split():
        assert awkward(name) in page.text()
        assert f"<{name} " not in page.html
    assert "frac" not in page.text("svg")
    assert page.html.isascii()


def test_a_log_with_no_time_and_no_random_exposure():
    results = full_results()
    del results["models"]["trending"], results["cases"]["random"]
    for entry in results["models"].values():
        del entry["random"], entry["slices"]["item_age"], entry["test"]["true_reward_at_10"]
    for predictor in results["click_prediction"].values():
        del predictor["random"]
    results["profile"] |= {"first_time": None, "last_time": None}
    results["profile"]["split"] |= {"by": "user", "validation_from": None, "test_from": None}
    page = Page(results)
    assert "--random-logs" in page.text("random-exposure")
    assert "items have no age" in page.text("slices")
    assert "row order is time" in page.text("profile")
    assert not re.search("trending|True reward|Randomly exposed|None", page.text())


def test_random_clicks_that_form_no_group():
    results = full_results()
    for entry in results["models"].values():
        del entry["random"]["group_auc"], entry["random"]["group_ndcg"]
    results["cases"]["random"]["users"] = 6
    text = Page(results).text("random-exposure")
    assert "only 6 users" in text
    assert "Recall@10" in text
    assert "AUC" not in text


def test_a_warm_start_that_is_not_promoted():
    results = full_results()
    del (
        results["models"]["sasrec"],
        results["models"]["caserec-noaug"],
        results["click_prediction"]["simulator"],
    )
    results["models"]["caserec"]["curve"] = []
    results["registration"] |= {"promoted": False, "champion": "1"}
    page = Page(results)
    assert page.text("h1").endswith("this version was not promoted.")
    assert "Version 1 stays champion." in page.text("header")
    assert "no curves" in page.text("learning")
    assert "simulator" not in page.text("calibration")


def test_augmentation_that_was_not_kept():
    results = full_results()
    models = results["models"]
    models["caserec-aug"] = model(0.28, curve([0.25, 0.28, 0.27], [0.2]))
    models["caserec-noaug"] = models["caserec"]
    results["augmentation"]["kept"] = False
    page = Page(results)
    assert "[0.2900, 0.3100] the same model as caserec" in page.text("comparison")
    assert "Augmentation ◆ caserec-noaug ✚ caserec-aug" in page.text("learning")


def test_a_run_in_which_every_figure_is_zero():
    def zeroed(value):
        if isinstance(value, dict):
            return {key: zeroed(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(zeroed, value))
        return 0.0 if isinstance(value, float) else value

    results = zeroed(full_results())
    results["cases"]["test"]["users"] = 1
    results["click_prediction"] = {"counting": {}, "served": {}}
    results["registration"] |= {"promoted": False, "champion": None}
    results["samples"][0] |= {"history": [], "history_clicked": [], "lists": {"caserec": []}}
    page = Page(results)
    assert page.text("h1").startswith("No model put any test click in its top ten")
    assert "only 1 user, so" in page.text("header")
    assert "There is no champion." in page.text("header")
    assert "needs both clicks and skips" in page.text("calibration")
    assert not re.search(r"caserec (ahead|behind)|\bnan\b", page.html)


def test_more_unknown_models_than_there_are_colours():
    results = full_results()
    results["models"] |= {f"rival{number}": model(0.15, [{"loss": 1.0}]) for number in range(5)}
    page = Page(results)
    for part in ("comparison", "random-exposure", "breadth", "slices"):
        assert "rival4" in page.text(part)


def test_bars_share_a_scale_that_includes_their_origin():
    scale = Scale.around(0, [estimate(0.3, 0.1), estimate(0.2, 0.1)])
    assert [scale.place(value) for value in (0, 0.1, 0.4)] == [0, 25, 100]


def test_the_report_needs_none_of_the_heavy_libraries():
    code = "import sys, caserec.report; print({'torch', 'mlflow', 'metaflow', 'duckdb'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
