-- Reads KuaiRand's log_*.csv; makes a row per impression.
-- columns: user_id, video_id, time_ms, is_click, is_rand
SELECT * RENAME (video_id AS item_id) FROM source
