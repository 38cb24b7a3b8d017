-- Reads keyed, an item or user file with its IDs as text; makes item_rows, the last row of each ID.
CREATE TABLE item_rows AS
FROM keyed WHERE _item IS NOT NULL QUALIFY row_number() OVER (PARTITION BY _item ORDER BY _origin DESC) = 1;

-- As people, statistics packages and a spreadsheet's failed formulas write it.
CREATE MACRO is_missing(cell) AS coalesce(regexp_full_match(
    lower(as_text(cell)), 'nan|-?inf(inity)?|<?na>?|n\.a\.|#?n/a|none|[\p{Pd}−?.\pZ]+|#[a-z/0]+[!?]'
), true);

-- Typeset and accountants' negatives, −124, (124) and 124-, as -124. Padding may be any kind of space.
CREATE MACRO signed(text) AS regexp_replace(
    regexp_replace(regexp_replace(text, '^[\pZ\s]+|[\pZ\s]+$', '', 'g'), '[\p{Pd}−]\pZ?', '-', 'g'),
    '^\(\pZ?([^()+-]+?)\pZ?\)$|^([^()+-]+?)\pZ?-$', '-\1\2'
);
CREATE MACRO feature_number(cell) AS coalesce(as_number(as_text(cell)), as_number(signed(as_text(cell))));

-- 9.0 and 9 are the same code.
CREATE MACRO as_tags(name, parts) AS list_transform(
    list_filter(parts, lambda part, at_index: part IS NOT NULL AND list_position(parts, part) = at_index),
    lambda part: name || '=' || regexp_replace(part, '^(-?\d+)\.0$', '\1')
);

SELECT count(*) AS items FROM item_rows;
