-- Rounding a very large or very fine value could carry it past an end. least and greatest ignore NULLs.
CASE WHEN $near IS NOT NULL THEN least(greatest($value, least($near, $far)), greatest($near, $far)) END
