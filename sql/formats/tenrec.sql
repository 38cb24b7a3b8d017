-- Reads Tenrec's QK-video.csv and its like; makes a row per impression, in the file's order.
-- columns: user_id, item_id, click, follow, like, share, video_category, watching_times
SELECT * FROM source
