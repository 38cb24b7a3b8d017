-- Reads cells, a column of lists written as text; makes the separator that most of them use, if any.
SELECT (
    SELECT separator
    FROM cells, (VALUES ('|', 1), (';', 2), (',', 3)) AS marks(separator, preference)
    WHERE contains(cell, separator)
    GROUP BY separator, preference
    ORDER BY count(*) DESC, preference
    LIMIT 1
) AS separator;
