"""Fills the templates with a run's results."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from caserec.report import charts, formats, tables, verdict
from caserec.report.roster import roster

_TEMPLATES = Environment(
    loader=PackageLoader("caserec.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= formats.FILTERS
_TEMPLATES.globals["tables"] = tables


def render_report(results: dict[str, Any]) -> str:
    models, predictions = roster(results), results["click_prediction"]
    distinct = [model for model in models if not model.repeats_caserec]
    return render_page(
        "page.html",
        results,
        roster=models,
        headline=verdict.headline(results, models),
        few_users=verdict.FEW_USERS,
        learning_charts=charts.learning(models, predictions.get("simulator", {}).get("curve", [])),
        calibration_charts=charts.calibration(predictions),
        breadth_chart=charts.breadth(distinct),
        slice_charts=charts.slices(distinct),
    )


def render_page(template: str, results: dict[str, Any], **more: Any) -> str:
    page = _TEMPLATES.get_template(template).render(results, **more)
    # Plain ASCII survives any viewer's encoding, and a file name that is not valid Unicode.
    return page.encode("ascii", "xmlcharrefreplace").decode()
