-- Rows are scored as predict scores them, on every thread, so that the job holds none of their features.
__dbmine_models AS MATERIALIZED (
    SELECT dbmine_load_for_job((FROM __dbmine_job), models, keys) AS handle, * EXCLUDE (models, keys) FROM ($models)
),
__dbmine_scores AS MATERIALIZED (
    SELECT $kept dbmine_map(__dbmine_handle, $fields) AS scored
    FROM $source, (SELECT handle AS __dbmine_handle FROM __dbmine_models)
    $filter
)
