-- Reads shown; makes users and items, numbered in the order of their IDs.
CREATE TABLE users AS
SELECT
    (row_number() OVER (ORDER BY user_id) - 1)::INTEGER AS "user",
    user_id,
    -- md5, because the user's part must outlive this version of DuckDB.
    CASE ('0x' || md5(user_id)[:8])::UINTEGER % 10 WHEN 8 THEN 1 WHEN 9 THEN 2 ELSE 0 END::UTINYINT AS user_part
FROM (SELECT DISTINCT user_id FROM shown);

CREATE TABLE items AS
SELECT (row_number() OVER (ORDER BY item_id) - 1)::INTEGER AS item, item_id
FROM (SELECT DISTINCT item_id FROM shown);

-- pandas writes every ID of a file as 12.0 once one is missing, which would give each a second identity.
WITH ids AS (SELECT 'user' AS kind, user_id AS id FROM users UNION ALL SELECT 'item', item_id FROM items),
floats AS (SELECT kind, id[:-3] AS id FROM ids WHERE id LIKE '%.0'),
twins AS (SELECT kind, min(id) AS id, count(*) AS size FROM floats SEMI JOIN ids USING (kind, id) GROUP BY kind)
SELECT
    (SELECT count(*) FROM items) AS items,
    (SELECT min(format('{0} {1} and {0} {1}.0', kind, id)) FROM twins WHERE size >= 10) AS twins;
