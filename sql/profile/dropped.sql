-- Reads dropped; makes a row per reason, commonest first, with its count and first examples.
SELECT
    reason,
    is_rejection(reason) AS rejected,
    count(*) AS rows,
    min_by({file: file, line: line_of(origin), value: value}, origin, 3) AS examples
FROM dropped JOIN files ON number = file_of(origin)
GROUP BY reason
ORDER BY rows DESC, reason;
