"""A study's results as tables, and as one self-contained HTML page."""

from caserec.report.study.page import render_study
from caserec.report.study.tables import study_tables

__all__ = ["render_study", "study_tables"]
