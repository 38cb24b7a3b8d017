"""Decides which of a log's columns is the user, the item, the click and so on."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict

from caserec.config.logs import Feedback, LogSettings
from caserec.errors import require

# For each role, groups of usual names. A later group counts only where no earlier one matches.
_USUAL_NAMES = {
    "user": (
        "user_id user uid customer_id member_id viewer_id reader_id",
        "visitor_id account_id client_id device_id anonymous_id distinct_id user_pseudo_id customer visitor",
    ),
    "item": (
        "item_id item iid product_id video_id article_id content_id news_id movie_id post_id ad_id "
        "track_id song_id listing_id doc_id document_id",
        "sku sku_id product article video answer_id",
    ),
    "items": (
        "items item_ids item_list shown_items items_shown shown_item_ids product_ids article_ids video_ids",
        "slate impressions shown products candidates recommendations",
    ),
    "clicked": (
        "clicked click is_click is_clicked was_clicked has_clicked did_click click_flag clicks "
        "clicked_items clicked_item_ids items_clicked clicked_ids clicked_item clicked_item_id",
        "label labels",
    ),
    "time": (
        "timestamp time ts datetime event_time event_timestamp event_ts impression_time impression_timestamp "
        "impression_ts shown_at show_time served_at request_time time_ms timestamp_ms ts_ms timestamp_us "
        "timestamp_ns timestamp_utc time_utc unix_time epoch occurred_at",
        "created_at logged_at",
        "date day event_date",
    ),
    "click_time": ("click_time click_timestamp click_ts clicked_at",),
    "slate": ("slate_id", "request_id page_view_id recommendation_id", "impression_id"),
    "event": ("event event_type event_name", "action action_type interaction_type behavior_type type"),
    "random": ("is_random is_rand random randomized randomised random_exposure is_randomized",),
    "propensity": ("propensity propensities", "propensity_score pscore action_prob action_probability"),
}
_LOOKS_LIKE_TIME = re.compile(r"\b(time|timestamp|datetime|date|ts|epoch|when|at$)\b")
_LOOKS_LIKE_ANOTHER_TIME = re.compile(
    r"\b(watch|dwell|play|read|stay|spent|load|duration|birth|publish|upload|release|sign|regist"
    r"|zone|time o[fn])"
)


def plain(name: str) -> str:
    """`userId`, `User ID` and `user_id` are one name."""
    return re.sub(r"[\W_]", "", name.casefold()) or name


def words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def usual_names(roles: Iterable[str] = _USUAL_NAMES) -> set[str]:
    return {plain(name) for role in roles for group in _USUAL_NAMES[role] for name in group.split()}


def names_in_settings(settings: LogSettings) -> set[str]:
    names = [*asdict(settings.columns).values()]
    names += [name for kind in settings.feedback for name in (*_feedback_names(kind), "feedback")]
    return {plain(name) for name in names if name}


def find_column(role: str, header: Sequence[str], where: str, chosen: str | None = None) -> str | None:
    if chosen is not None:
        if header.count(chosen) == 1:
            return chosen
        return _only_match(role, header, {plain(chosen)}, where) if chosen else None
    groups = (_group(role, rank) for rank in range(len(_USUAL_NAMES[role])))
    return next(filter(None, (_only_match(role, header, group, where) for group in groups)), None)


def map_columns(header: Sequence[str], settings: LogSettings, where: str) -> dict[str, str]:
    """Role to column. Files differ, so a mapped name that this one lacks gives way to the usual ones."""
    chosen = asdict(settings.columns)
    named = {role: find_column(role, header, where, name) for role, name in chosen.items() if name}
    mapping = {role: column for role, column in named.items() if column}
    for role in chosen:
        rivals = {"item", "items"} if role.startswith("item") else {role}
        # Another click column is another label, not another spelling.
        if rivals & set(mapping) or chosen[role] == "" or (role == "clicked" and chosen[role]):
            continue
        free = [column for column in header if column not in mapping.values()]
        if role == "event" and "clicked" in mapping:
            # Beside a click flag, `type` or `action` means something else.
            free = [column for column in free if plain(column).startswith("event")]
        if column := find_column(role, free, where):
            mapping[role] = column
    require("user" in mapping, missing_column("user", header, where))
    require({"item", "items"} & set(mapping), missing_column("item", header, where))
    unused = [name for name in header if name not in mapping.values()]
    lists = [name for name in unused if plain(name) in _group("items", 0)]
    if lists and "item" in mapping and chosen["item"] is None and chosen["items"] is None:
        require("event" in mapping, _could_be("item", [mapping["item"], *lists], where))
        mapping["items"] = lists[0]
    days = [name for name in unused if plain(name) == "date"]
    if days and plain(mapping.get("time", "")) == "time":  # which may be only the time of day
        mapping["date"] = days[0]
    if chosen["time"] is None and plain(mapping.get("time", "date")) in _group("time", -1):
        _refuse_unclaimed_time(unused, where)
    return mapping


def feedback_column(kind: Feedback, header: Sequence[str], where: str) -> str | None:
    return _only_match(kind.name, header, set(map(plain, _feedback_names(kind))), where)


def missing_column(role: str, header: Sequence[str], where: str) -> str:
    shown = ", ".join(repr(name[:40]) for name in header[:30] if name != "_origin")
    return (
        f"{where} has no {role} column that caserec knows; it has {shown}. "
        f'Name it in the settings: logs.columns.{role} = "...". If the file has no header, set logs.header.'
    )


def _group(role: str, rank: int) -> set[str]:
    return set(map(plain, _USUAL_NAMES[role][rank].split()))


def _feedback_names(kind: Feedback) -> tuple[str, ...]:
    return (kind.column,) if kind.column else (kind.name, f"is_{kind.name}")


def _only_match(role: str, header: Sequence[str], names: Collection[str], where: str) -> str | None:
    matches = [column for column in header if plain(column) in names]
    require(len(matches) < 2, _could_be(role, matches, where))
    return matches[0] if matches else None


def _could_be(role: str, columns: Sequence[str], where: str) -> str:
    setting = f"logs.columns.{role}" if role in _USUAL_NAMES else "its column in logs.feedback"
    return f"In {where}, {role} could be {' or '.join(map(repr, columns))}. Set {setting}."


def _refuse_unclaimed_time(unused: Sequence[str], where: str) -> None:
    """Going by row order or by the day when the log has a better time would quietly shuffle every history."""
    for name in unused:
        spoken = " ".join(words(name))
        require(
            not _LOOKS_LIKE_TIME.search(spoken) or _LOOKS_LIKE_ANOTHER_TIME.search(spoken),
            f"In {where}, is {name!r} the time of the impression? If so, set logs.columns.time to it; "
            'to go by row order, set it to "".',
        )
