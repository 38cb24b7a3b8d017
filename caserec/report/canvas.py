"""Turns matplotlib axes into SVG that can sit in a page beside others.

Titles and legends are left to the page, so no name from a log or a setting reaches matplotlib.
"""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from caserec.report.roster import Look

MUTED = "#5b6572"
_RULE = "#e3e7ec"
_INCHES = (5.0, 3.1)
_PLOT_AREA = (0.145, 0.17, 0.835, 0.8)  # fixed, since a layout engine would double the drawing time
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.size": 9,
    "text.parse_math": False,
    "axes.formatter.useoffset": False,
    "axes.edgecolor": "#b6bec9",
    "axes.labelcolor": MUTED,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": _RULE,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
    "lines.markersize": 4.5,
    "lines.linewidth": 1.4,
}
# The page's style sheet sets the font. Group IDs would repeat from one chart to the next.
_UNWANTED = re.compile(
    r'<metadata>.*?</metadata>|<style.*?</style>|(?<=<g) id="[^"]*"|font-family: [^;"]*;? ?', re.DOTALL
)


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup
    legend: Mapping[str, Look]


def house_style() -> Any:
    """Decorates a function that draws, so that the user's matplotlibrc counts for nothing."""
    defaults: dict[Any, Any] = {
        key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"
    }
    return matplotlib.rc_context(defaults | _STYLE)


def new_axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(_INCHES).add_axes(_PLOT_AREA, xlabel=x_label, ylabel=y_label)
    axes.locator_params(nbins=5)
    return axes


def pen(look: Look) -> dict[str, Any]:
    return {"color": look.colour, "marker": look.marker}


def finish(axes: Axes, title: str, legend: Mapping[str, Look]) -> Chart:
    figure, stream = axes.get_figure(), io.StringIO()
    assert isinstance(figure, Figure)
    # A salt makes the IDs of markers the same on every run, and different in every chart.
    with matplotlib.rc_context({"svg.hashsalt": title}):
        FigureCanvasSVG(figure).print_svg(stream)
    document = stream.getvalue()
    svg = _UNWANTED.sub("", document[document.index("<svg") :])
    return Chart(title, Markup(re.sub(r"\s+", " ", svg)), legend)
