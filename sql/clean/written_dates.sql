-- Reads the times that are neither epochs nor ISO; makes written_dates, each read day first and month first.
CREATE MACRO on_clock(text, days) AS if_plausible(epoch_us(coalesce(
    try_strptime(text, flatten(list_transform(days, lambda day: list_transform(
        [' %H:%M:%S', ' %H:%M', '', ' %H:%M:%S.%f', ' %I:%M:%S %p', ' %I:%M %p'], lambda clock: day || clock
    ))))::TIMESTAMPTZ,
    try_strptime(text, flatten(list_transform(days, lambda day: [day || ' %H:%M:%S %z', day || ' %H:%M:%S.%f %z'])))
)));

CREATE TABLE written_dates AS
WITH tidied AS (
    SELECT
        value,
        min(origin) AS origin,
        value
            .regexp_replace('(:\d\d),(\d+)', '\1.\2')
            .regexp_replace('^[A-Za-z]{3}, |,', '', 'g')
            .regexp_replace('^(\d\d?)[-./](\d\d?)[-./](\d{4})', '\1/\2/\3')
            .regexp_replace('^(\d\d?)[-/]([A-Za-z]+)[-/](\d{4}):?\s*', '\1 \2 \3 ')
            .regexp_replace('^(\d{4})[-./](\d\d?)[-./](\d\d?)', '\1-\2-\3')
            .regexp_replace('^(\d{4})(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)(Z|$)', '\1-\2-\3 \4:\5:\6\7')
            .regexp_replace('^(\d{4})(\d\d)(\d\d)$', '\1-\2-\3')
            .regexp_replace('(\d)T(\d)', '\1 \2')
            .regexp_replace('\s*(Z|GMT|UTC)$', ' +00')
            .trim() AS text
    FROM events
    WHERE problem = 'unreadable time'
    GROUP BY value
),
certain AS (
    SELECT *, CASE WHEN NOT contains(text, '/') AND regexp_matches(text, '\d{4}')
        THEN on_clock(text, ['%Y-%m-%d', '%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y']) END AS time
    FROM tidied
)
SELECT
    value,
    origin,
    coalesce(time, on_clock(text, ['%d/%m/%Y'])) AS day_first,
    coalesce(time, on_clock(text, ['%m/%d/%Y'])) AS month_first
FROM certain;

SELECT
    count(*) FILTER (day_first IS NOT NULL AND month_first IS NULL) AS only_day_first,
    count(*) FILTER (month_first IS NOT NULL AND day_first IS NULL) AS only_month_first,
    arg_min(format('In {} line {}, the date {}', file, line_of(origin), value), origin)
        FILTER (day_first <> month_first) AS example
FROM written_dates JOIN files ON number = file_of(origin);
