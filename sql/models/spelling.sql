-- A text key as some model spells it, if the column's collation says that they are equal. The test is a constant.
CASE WHEN $collated
THEN coalesce((SELECT $known FROM __dbmine_models)[list_position((SELECT $known FROM __dbmine_models), $key)], $key)
ELSE $key END
