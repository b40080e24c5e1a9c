-- What dbmine_load takes of the models. A model may be large, and each further step over this list would copy it.
list({
    algorithm: $column.algorithm::VARCHAR, format: $column.format::BIGINT, header: $column.header::VARCHAR,
    arrays: $column.arrays::BLOB, checksum: $column.checksum::BIGINT, classes: coalesce(list_count($labels), 0), key: $key
})
