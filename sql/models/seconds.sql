-- A date or timestamp as seconds since 1970. epoch() alone would make an infinite one NULL.
CASE WHEN isinf($column) THEN 'infinity'::DOUBLE ELSE epoch($column) END
