-- A time as the driver gets it. An infinite one has no distance to the others.
CASE WHEN isinf($time) THEN error($message) ELSE $value END
