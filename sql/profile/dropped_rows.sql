-- Reads dropped; makes the rows of a rejects file, where no cell can be taken for a spreadsheet formula.
CREATE OR REPLACE MACRO inert(text) AS CASE WHEN regexp_matches(text, '^\s*[-=+@]') THEN '''' || text ELSE text END;

SELECT inert(file) AS file, line_of(origin) AS line, reason, inert(value) AS value
FROM dropped JOIN files ON number = file_of(origin)
WHERE is_rejection(reason) OR NOT getvariable('only_rejected')
ORDER BY origin, reason, value;
