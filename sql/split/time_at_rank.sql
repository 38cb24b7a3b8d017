-- Reads timeline and logged; makes the time of the logged impression that has `rank` others before it.
SET VARIABLE found = (
    SELECT {step: step, before: before::BIGINT} FROM timeline
    WHERE getvariable('rank') BETWEEN before AND before + size - 1
);

SELECT min(time) AS time
FROM (
    SELECT time, sum(count(*)) OVER (ORDER BY time) AS through
    FROM logged
    WHERE time >> 26 = getvariable('found').step
    GROUP BY time
)
WHERE getvariable('found').before + through > getvariable('rank');
