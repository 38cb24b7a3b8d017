"""A run's results as one self-contained HTML page."""

from caserec.report.page import render_report

__all__ = ["render_report"]
