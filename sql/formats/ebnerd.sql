-- Reads EB-NeRD's behaviors.parquet; makes a row per slate. Its article_id is the page being read, and is left out.
-- columns: impression_id, user_id, impression_time, article_ids_inview, article_ids_clicked
SELECT * RENAME (article_ids_inview AS item_ids, article_ids_clicked AS clicked_item_ids) FROM source
