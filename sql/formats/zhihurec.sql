-- Reads ZhihuRec's inter_impression.csv; makes a row per impression, whose click time is 0 for a skip.
-- columns: zhihu_user, answer_id, impression_time, click_time
-- row: \d+\t\d+\t\d{10}\t(0|\d{10})$
SELECT * RENAME (zhihu_user AS user_id) FROM source
