-- Reads the older ZhihuRec's zhihu1M.txt, a user a line; makes a row per impression.
-- columns: user_id, answer_count, answers, query_count, queries
-- row: \w+\t\d+\t\w+\|\d+\|\d+[,\t]
SELECT _origin, user_id, parts[1] AS item_id, parts[2] AS show_time, parts[3] AS click_time
FROM (
    SELECT _origin, user_id, string_split(answer, '|') AS parts
    FROM (SELECT _origin, user_id, unnest(string_split(answers, ',')) AS answer FROM source WHERE answer_count <> '0')
)
