"""Fills the study's template."""

from caserec.report.page import render_page
from caserec.report.study.charts import study_charts
from caserec.report.study.tables import Results, study_tables, unfinished
from caserec.report.verdict import FEW_USERS


def render_study(results: Results) -> str:
    return render_page(
        "study.html",
        results,
        sections=study_tables(results),
        charts=study_charts(results),
        unfinished=unfinished(results),
        few_users=FEW_USERS,
    )
