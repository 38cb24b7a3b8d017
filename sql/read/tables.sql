-- Reads nothing; makes the empty tables that every file is read into, and the macros that name events.
CREATE TABLE events (
    origin BIGINT,
    user_id VARCHAR,
    item_id VARCHAR,
    time BIGINT,
    slate UBIGINT,      -- only ever compared within one user, so a hash will do
    clicked BOOLEAN,
    feedback UTINYINT,
    random BOOLEAN,
    propensity FLOAT,
    reaction BOOLEAN,   -- a click or other feedback that has yet to find its impression
    click_time BIGINT,
    earlier INTEGER,    -- for a click from before the log began: 1 is the latest
    problem VARCHAR,
    value VARCHAR       -- the cell that the problem is about
);

CREATE TABLE dropped (origin BIGINT, reason VARCHAR, value VARCHAR);

-- The other reasons to drop a row are no fault of the row.
CREATE MACRO is_rejection(reason) AS reason NOT IN (
    'duplicate', 'empty row', 'empty slate', 'other event', 'outside the days asked for',
    'feedback with no impression', 'repeated feedback', 'may still be clicked'
);

CREATE MACRO plain(name) AS translate(lower(name::VARCHAR), '_- ', '');
CREATE MACRO position_in(names, name) AS
    list_position(list_transform(names::VARCHAR[], lambda known: plain(known)), plain(name));
CREATE MACRO kind_code(kinds, name) AS position_in(getvariable(kinds), name) + 1;
CREATE MACRO event_code(name) AS CASE
    WHEN position_in(getvariable('impression_events'), name) IS NOT NULL THEN 0
    ELSE coalesce(
        kind_code('kind_events', name), CASE WHEN position_in(getvariable('click_events'), name) IS NOT NULL THEN 1 END
    )
END;

-- Where events have both, an impression lists its slate and a click names one item.
CREATE MACRO items_of_event(event, items, item) AS
    CASE WHEN as_text(item) IS NULL OR (event_code(event) = 0 AND len(items) > 0) THEN items ELSE [as_text(item)] END;

CREATE MACRO with_day(day, time) AS
    CASE WHEN regexp_matches(time::VARCHAR, '^ *\d\d?:') THEN as_text(day) || ' ' || as_text(time) ELSE time::VARCHAR END;

CREATE MACRO slate_fault(items, clicks, parallel) AS CASE
    WHEN parallel AND len(clicks) <> len(items) THEN 'lists of unequal length'
    WHEN NOT parallel AND NOT list_has_all(items, clicks) THEN 'clicked item is not in the slate'
END;

-- A slate has one value for all its items, or one for each. Any other list stays whole, and so unreadable.
CREATE MACRO for_item(cells, items, position) AS CASE
    WHEN len(cells) <= 1 THEN cells[1] WHEN len(cells) = len(items) THEN cells[position] ELSE cells::VARCHAR
END;

CREATE MACRO is_nested(cell, text) AS CASE
    WHEN typeof(cell) = 'VARCHAR' THEN CASE
        WHEN text LIKE '{%' OR text LIKE '[%' THEN regexp_matches(text, '^[{[]["'']|^\[.*,.*\]$') ELSE false
    END
    ELSE regexp_matches(typeof(cell), '^(STRUCT|MAP)|\]$')
END;

-- Past these sizes, neighbouring IDs have become the same float. Spreadsheets write them as 1.23457E+18.
CREATE MACRO is_rounded(cell) AS CASE typeof(cell)
    WHEN 'DOUBLE' THEN abs(TRY_CAST(cell AS DOUBLE)) >= 2 ** 53
    WHEN 'FLOAT' THEN abs(TRY_CAST(cell AS DOUBLE)) >= 2 ** 24
    WHEN 'VARCHAR' THEN contains(cell::VARCHAR, 'E+') AND regexp_matches(cell::VARCHAR, '^\d\.\d+E\+\d\d$')
    ELSE false
END;
