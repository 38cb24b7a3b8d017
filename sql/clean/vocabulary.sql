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

SELECT count(*) AS items FROM items;
