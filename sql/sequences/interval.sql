-- An argument's text as an interval that is not negative.
CASE WHEN TRY_CAST($text AS INTERVAL) >= INTERVAL 0 SECOND THEN TRY_CAST($text AS INTERVAL) ELSE error($message) END
