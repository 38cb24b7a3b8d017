"""A run's results as one self-contained HTML page."""

import json
from html import escape
from typing import Any


def render_report(results: dict[str, Any]) -> str:
    return f"<pre>{escape(json.dumps(results, indent=2))}</pre>"
