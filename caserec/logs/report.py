"""The profile as text for a person to check."""

from datetime import UTC, datetime, timedelta
from typing import Any

from tabulate import tabulate

from caserec.logs.split import PARTS

_SHAPES = {"impressions": "a row per impression", "slates": "a row per slate", "events": "an event stream"}


def describe(profile: dict[str, Any]) -> str:
    lines = [*_sources(profile), *_counts(profile), *_split(profile["split"]), *_dropped(profile["dropped"])]
    lines.append(("Training", profile["training_refusal"] or "ready"))
    return tabulate(lines, tablefmt="plain", disable_numparse=True, preserve_whitespace=True)


def _sources(profile: dict[str, Any]) -> list[tuple[str, str]]:
    lines = []
    for source in profile["sources"]:
        others = f" and {source['files'] - 1:,} more" if source["files"] > 1 else ""
        lines += [
            ("Files", source["example"] + others),
            ("  format", _SHAPES.get(source["format"], source["format"])),
            ("  columns", ", ".join(f"{role} = {column}" for role, column in source["columns"].items())),
        ]
    return lines


def _counts(profile: dict[str, Any]) -> list[tuple[str, str]]:
    span = "none; row order is time"
    if profile["first_time"] is not None:
        span = f"{_when(profile['first_time'])} to {_when(profile['last_time'])}"
    lengths, slates, repeats = profile["history_length"], profile["slates"], profile["repeat_share"]
    earlier = f", {profile['earlier_clicks']:,} from before the log" if profile["earlier_clicks"] else ""
    return [
        ("Impressions", f"{profile['impressions']:,} ({profile['random']:,} randomly exposed)"),
        ("Clicks", f"{profile['clicks']:,} (click rate {profile['click_rate']:.1%}{earlier})"),
        ("Feedback", ", ".join(f"{name} {count:,}" for name, count in profile["feedback"].items())),
        ("Users", f"{profile['users']:,}"),
        ("Items", f"{profile['items']:,}"),
        ("Time", span),
        ("Histories", ", ".join(f"{name} {length:,}" for name, length in lengths.items())),
        ("Repeats", f"{repeats['impressions']:.1%} of impressions, {repeats['clicks']:.1%} of clicks"),
        (
            "Slates",
            f"{slates['count']:,} (mean size {slates['mean_size']:.1f}, largest {slates['largest']:,})",
        ),
    ]


def _split(split: dict[str, Any]) -> list[tuple[str, str]]:
    lines = [("Split", f"by {split['by']}")]
    for part in PARTS:
        start = split.get(f"{part}_from")
        counts = f"{split[part]['impressions']:,} impressions, {split[part]['clicks']:,} clicks"
        lines.append((f"  {part}", counts + ("" if start is None else f", from {_when(start)}")))
    return lines


def _dropped(reasons: list[dict[str, Any]]) -> list[tuple[str, str]]:
    lines = [("Dropped", f"{sum(reason['rows'] for reason in reasons):,}")]
    for reason in reasons:
        lines.append(
            ("  rejected" if reason["rejected"] else "  set aside", f"{reason['rows']:,}: {reason['reason']}")
        )
        for example in reason["examples"]:
            value = f": {example['value']!r}" if example["value"] else ""
            lines.append(("", f"  {example['file']} line {example['line']}{value}"))
    return lines


def _when(microseconds: int) -> str:
    return f"{datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds):%Y-%m-%d %H:%M:%S} UTC"
