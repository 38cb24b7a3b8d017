-- Reads slate_lists, a row per slate; makes slate_items, a row per item, and one for an empty slate.
CREATE OR REPLACE VIEW slate_items AS
SELECT
    *,
    CASE WHEN len(_items) = 0 THEN 'empty slate' ELSE _fault END AS _problem,
    unnest(_items) AS _item,
    unnest(range(1, greatest(len(_items), 1) + 1)) AS _position
FROM slate_lists;
