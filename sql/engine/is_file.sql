-- Whether a name such as raw.parquet is a file's, or a table's in a schema. Only a file has this hidden column.
cast_to_type(NULL, EXISTS (
    SELECT (
        SELECT struct_extract({ok: 1}, dbmine_see($bind, {is_file: typeof(file_row_number) = 'BIGINT'})) FROM $name
    )
    FROM (SELECT '' AS file_row_number)
))
