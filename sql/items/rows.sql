-- Reads keyed, an item file with its IDs as text; makes item_rows, the last row of each item.
CREATE TABLE item_rows AS
FROM keyed WHERE _item IS NOT NULL QUALIFY row_number() OVER (PARTITION BY _item ORDER BY _origin DESC) = 1;

CREATE MACRO is_missing(cell) AS coalesce(lower(as_text(cell)) IN ('nan', 'na', 'n/a', '#n/a', 'none'), true);
CREATE MACRO feature_number(cell) AS as_number(as_text(cell));

-- 9.0 and 9 are the same code.
CREATE MACRO as_tags(name, parts) AS list_transform(
    list_filter(parts, lambda part, at_index: part IS NOT NULL AND list_position(parts, part) = at_index),
    lambda part: name || '=' || regexp_replace(part, '^(\d+)\.0$', '\1')
);

SELECT count(*) AS items FROM item_rows;
