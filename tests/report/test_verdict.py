import pytest

from caserec.report.formats import figure, signed
from caserec.report.roster import roster
from caserec.report.verdict import headline
from tests.report.results import estimate, full_results, model


def headline_of(results):
    return headline(results, roster(results))


def test_the_headline_compares_with_the_best_baseline_and_gives_the_outcome():
    assert headline_of(full_results()) == (
        "caserec is significantly ahead of the best baseline, trending (test NDCG@10 0.3000 against 0.2500); "
        "this version is now the champion."
    )


@pytest.mark.parametrize(
    ("lead", "claim"),
    [
        (estimate(0.05, 0.049), "is significantly ahead of"),
        (estimate(0.05, 0.05), "is not significantly different from"),
        (estimate(0.05, 0.06), "is not significantly different from"),
        (estimate(-0.05, 0.05), "is not significantly different from"),
        (estimate(-0.05, 0.01), "is significantly behind"),
        pytest.param(estimate(0.05, 0), "is not significantly different from", id="one user"),
        pytest.param(estimate(2e-17, 1e-17), "is not significantly different from", id="rounding error"),
    ],
)
def test_only_the_paired_interval_makes_a_difference_significant(lead, claim):
    results = full_results()
    results["models"]["trending"]["caserec_lead"]["test_ndcg_at_10"] = lead
    assert headline_of(results).startswith(f"caserec {claim} the best baseline")


def test_a_baseline_can_be_the_challenger():
    results = full_results()
    results["challenger"]["model"] = "trending"
    assert headline_of(results).endswith("trending was registered in its place and is now the champion.")


def test_an_unknown_model_is_a_baseline_unless_it_is_a_variant_of_caserec():
    results = full_results()
    results["models"] |= {"gru4rec": model(0.35), "caserec-wide": model(0.4)}
    assert "is significantly behind the best baseline, gru4rec" in headline_of(results)


def test_with_no_baseline_the_headline_claims_nothing():
    results = full_results()
    results["models"] = {"caserec": results["models"]["caserec"]}
    assert "0.3000, with no baseline to compare" in headline_of(results)


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.25, "+0.2500"), (-0.25, "−0.2500"), (0.00002, "+0.00002"), (-0.0, "0.0000"), (-1e-17, "0.0000")],
)
def test_a_bound_shows_which_side_of_zero_it_is_on(value, text):
    assert signed(value) == text


def test_a_figure_that_could_not_be_measured_is_a_dash():
    assert figure(float("nan")) == "–"
