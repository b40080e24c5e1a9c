-- The models are loaded once. Rows are routed to them inside the UDF, since a join would lose their order.
WITH __dbmine_models AS MATERIALIZED (
    SELECT
        dbmine_load($call, [
            {
                algorithm: m.model.algorithm::VARCHAR, format: m.model.format::BIGINT, header: m.model.header::VARCHAR,
                arrays: m.model.arrays::BLOB, checksum: m.model.checksum::BIGINT,
                classes: coalesce(list_count(m.labels), 0), key: m.key
            }
            FOR m IN models
        ]) AS handle,
        [m.labels FOR m IN models] AS labels_by_model,
        flatten(labels_by_model) AS labels,
        $spellings
    FROM (SELECT list({model: $column, labels: $labels, key: $model_key, keys: $model_keys}) AS models FROM $model)
)
SELECT * EXCLUDE (__dbmine_scored), $outputs
FROM (SELECT *, dbmine_map((SELECT handle FROM __dbmine_models), $fields) AS __dbmine_scored FROM $source)
