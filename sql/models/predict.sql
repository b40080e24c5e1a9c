-- The models are loaded once. Rows are routed to them inside the UDF, since a join would lose their order.
WITH __dbmine_models AS MATERIALIZED (
    SELECT dbmine_load($call, models, keys) AS handle, * EXCLUDE (models, keys) FROM ($models)
)
SELECT * EXCLUDE (__dbmine_scored, $carried), $outputs
FROM (SELECT *, dbmine_map(__dbmine_handle, $fields) AS __dbmine_scored FROM $source, ($loaded))
