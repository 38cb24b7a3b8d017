-- Reads mapped, one source's cells by role; adds its rows to events, each with its problem if it has one.
INSERT INTO events
WITH numbered AS (
    SELECT *, epoch_number(time) AS time_number, epoch_number(click_time) AS click_time_number FROM mapped
),
typed AS (
    SELECT
        *,
        as_text("user") AS user_id,
        as_text(item) AS item_id,
        as_time(time, time_number) AS shown_at,
        as_text(click_time) IS NOT NULL AND click_time_number IS DISTINCT FROM 0 AS has_click_time,
        CASE WHEN has_click_time THEN as_time(click_time, click_time_number) END AS clicked_at,
        CASE WHEN getvariable('has_event') THEN coalesce(event_code(event), nullif(kind, 0)) ELSE 0 END AS code,
        CASE WHEN getvariable('has_flag') THEN as_flag(clicked) ELSE has_click_time END AS flag,
        as_flag(random) AS random_flag,
        as_chance(propensity) AS chance
    FROM numbered
),
judged AS (
    SELECT
        *,
        CASE
            WHEN user_id IS NULL AND item_id IS NULL AND as_text(time) IS NULL AND as_text(clicked) IS NULL
                THEN 'empty row'
            WHEN code IS NULL THEN CASE WHEN as_text(event) IS NULL THEN 'no event name' ELSE 'other event' END
            WHEN user_id IS NULL THEN 'no user'
            WHEN slate_problem IS NOT NULL THEN slate_problem
            WHEN item_id IS NULL THEN 'no item'
            WHEN contains(user_id, '�') OR contains(item_id, '�') THEN 'undecodable ID'
            WHEN is_nested("user", user_id) OR is_nested(item, item_id) THEN 'nested ID'
            WHEN is_rounded("user") OR is_rounded(item) THEN 'ID rounded to a float'
            WHEN flag IS NULL AND code = 0 AND NOT (getvariable('has_event') AND as_text(clicked) IS NULL)
                THEN 'unreadable click flag'
            WHEN random_flag IS NULL AND as_text(random) IS NOT NULL THEN 'unreadable random flag'
            WHEN chance IS NULL AND code = 0 AND as_text(propensity) IS NOT NULL THEN 'unreadable propensity'
            WHEN unreadable_kind IS NOT NULL THEN 'unreadable feedback'
            WHEN has_click_time AND clicked_at IS NULL THEN 'unreadable click time'
            -- Last, because a later step may yet read it.
            WHEN shown_at IS NULL AND as_text(time) IS NOT NULL THEN 'unreadable time'
        END AS problem
    FROM typed
)
SELECT
    origin,
    user_id,
    item_id,
    shown_at,
    CASE WHEN as_text(slate) IS NOT NULL THEN hash(as_text(slate)) END,
    code = 1 OR coalesce(flag AND code = 0, false) AS is_click,
    greatest(code, kind, is_click::INTEGER),
    getvariable('all_random') OR coalesce(random_flag, false),
    chance,
    code > 0,
    clicked_at,
    earlier,
    problem,
    CASE WHEN problem IS NOT NULL THEN left(CASE problem
        WHEN 'other event' THEN event::VARCHAR
        WHEN 'unreadable click flag' THEN coalesce(clicked::VARCHAR, '')
        WHEN 'unreadable random flag' THEN random::VARCHAR
        WHEN 'unreadable propensity' THEN propensity::VARCHAR
        WHEN 'unreadable feedback' THEN unreadable_kind
        WHEN 'unreadable click time' THEN click_time::VARCHAR
        WHEN 'unreadable time' THEN trim(time::VARCHAR)
        ELSE concat_ws(', ', user_id, item_id)
    END, 200) END
FROM judged;
