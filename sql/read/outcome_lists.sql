-- Reads listed, slates with an outcome list; makes whether that holds a value per item, or names items.
SELECT
    count(*) FILTER (len(outcomes) = len(items) AND (NOT names_items OR (len(items) > 1 AND all_flags)))
    > count(*) FILTER (len(outcomes) < len(items) AND names_items) AS parallel
FROM (
    SELECT *, list_has_all(items, outcomes) AS names_items, list_has_all(['0', '1'], outcomes) AS all_flags FROM listed
);
