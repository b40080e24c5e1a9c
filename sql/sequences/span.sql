-- An interval in microseconds. Only a count of months or days can be too long for that.
CASE WHEN $time IS NOT NULL THEN coalesce(TRY(epoch_us($time)), error($message)) END
