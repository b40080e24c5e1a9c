-- A value, if an argument's text is an interval that is not negative.
CASE WHEN TRY_CAST($text AS INTERVAL) >= INTERVAL 0 SECOND THEN $value ELSE error($message) END
