import pytest

from caserec.report.imrl import render_imrl


def around(value):
    return {"value": value, "low": value - 0.01, "high": value + 0.01}


@pytest.mark.parametrize(
    ("lead", "written", "warned"), [(-0.02, "&#8722;0.0200", True), (0.02, "+0.0200", False)]
)
def test_leads_are_signed_and_a_control_that_wins_is_named(lead, written, warned):
    page = render_imrl(
        {
            "settings": {"agent": "imrl", "env": "", "steps": 10, "seeds": 2},
            "cases": {"cases": 100, "users": 50},
            "agents": {"imrl": {"steps": [10], "curve": [around(1)], "lead": None}},
            "models": {
                "imrl": {"test": {"ndcg_at_10": around(0.05)}},
                "unsteered": {"test": {"ndcg_at_10": around(0.05 - lead), "ndcg_lead": around(lead)}},
            },
        }
    )
    assert written in page
    assert ("imrl is significantly behind unsteered" in page) == warned
