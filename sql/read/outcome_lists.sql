-- Reads listed, slates with an outcome list; makes whether that holds a value per item, or names items.
SELECT
    count(*) FILTER (len(outcomes) = len(items) AND NOT list_has_all(items, outcomes))
    > count(*) FILTER (len(outcomes) < len(items) AND list_has_all(items, outcomes)) AS parallel
FROM listed;
