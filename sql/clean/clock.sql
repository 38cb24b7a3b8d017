-- Reads events; makes the horizon past which a time is a faulty clock's, and says whether there is time at all.

-- One row from 2090 would become the present. The horizon is a year after all but a thousandth of the rows.
SET VARIABLE horizon = (
    SELECT (min(day) + 366) * 86400000000
    FROM (
        SELECT day, sum(size) OVER (ORDER BY day) / sum(size) OVER () AS share
        FROM (SELECT time // 86400000000 AS day, count(*) AS size FROM events WHERE time IS NOT NULL GROUP BY day)
    )
    WHERE share >= 0.999
);

SELECT
    count(time) > 0 AS timed,
    -- 2024031510 is a plausible epoch, and also an hour of a day.
    count(time) > 0 AND count(time) = count(
        CASE WHEN time >= 1990e12 AND time % 1000000 = 0 THEN try_strptime((time // 1000000)::VARCHAR, '%Y%m%d%H') END
    ) AS may_be_hours
FROM events;
