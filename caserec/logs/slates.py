"""Turns a row per slate into a row per item, and lists written as text into lists."""

from caserec.logs.database import Database


def explode_slates(database: Database, cells: dict[str, str]) -> dict[str, str]:
    """Makes `slate_items` from `shaped`. Takes and returns the SQL for each role's cell."""
    database.connection.execute("CREATE OR REPLACE TABLE slate_rows AS FROM shaped")
    separator = list_separator(database, "slate_rows", cells["items"], default=" ")
    items = list_expression(database, "slate_rows", cells["items"], default=" ")
    if "item" in cells and "event" in cells:
        items = f"items_of_event({cells['event']}, {items}, {cells['item']})"
    per_item, lists, fault = {"item": "_item"}, [f"{items} AS _items"], "NULL::VARCHAR"
    for number, role in enumerate(role for role in cells if role.startswith(("clicked", "feedback:"))):
        outcomes, name = (
            list_expression(database, "slate_rows", cells[role], separator),
            f"_outcomes_{number}",
        )
        lists.append(f"{outcomes} AS {name}")
        database.view("listed", f"SELECT {items} AS items, {outcomes} AS outcomes FROM slate_rows")
        parallel = database.row("read/outcome_lists")["parallel"]
        per_item[role] = f"{name}[_position]" if parallel else f"list_contains({name}, _item)"
        if role == "clicked":
            fault = f"slate_fault(_items, {name}, {parallel})"
    if "propensity" in cells:
        chances = list_expression(database, "slate_rows", cells["propensity"], separator)
        lists.append(f"{chances} AS _chances")
        per_item["propensity"] = "for_item(_chances, _items, _position)"
    database.view(
        "slate_lists", f"SELECT *, {fault} AS _fault FROM (SELECT *, {', '.join(lists)} FROM slate_rows)"
    )
    database.run("read/slate_items")
    return cells | per_item | {"slate_problem": "_problem"}


def list_expression(database: Database, table: str, column: str, default: str) -> str:
    """SQL for a column as a list of text."""
    if database.types(f"SELECT {column} AS cell FROM {table}")["cell"].endswith("]"):
        return f"coalesce(list_transform({column}, lambda part: as_text(part)), [])"
    return f"as_list(as_text({column}), '{list_separator(database, table, column, default)}')"


def list_separator(database: Database, table: str, column: str, default: str) -> str:
    """The whole column decides, so that a lone ID with a space in it stays whole."""
    database.view("cells", f"SELECT {column}::VARCHAR AS cell FROM {table}")
    return database.row("read/list_separator")["separator"] or default
