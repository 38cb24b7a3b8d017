-- Reads items; makes items.arrow.
SELECT item_id FROM items ORDER BY item;
