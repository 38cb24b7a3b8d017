-- Reads slate_lists, a row per slate; makes slate_items, a row per item, or one row for a faulty slate.
CREATE OR REPLACE VIEW slate_items AS
WITH judged AS (
    SELECT *, CASE WHEN len(_items) = 0 THEN 'empty slate' ELSE _fault END AS _problem FROM slate_lists
)
SELECT
    *,
    unnest(CASE WHEN _problem IS NULL THEN _items ELSE [_items[1]] END) AS _item,
    unnest(range(1, CASE WHEN _problem IS NULL THEN len(_items) ELSE 1 END + 1)) AS _position
FROM judged;
