-- Reads users and histories; makes users.arrow.
SELECT user_id, (sum(length) OVER (ORDER BY "user"))::BIGINT AS "end"
FROM users JOIN histories USING ("user")
ORDER BY "user";
