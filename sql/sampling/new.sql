UNION ALL (
    WITH __dbmine_parents AS MATERIALIZED (FROM $flagged WHERE __dbmine_is_marked)
    SELECT $listed, true
    FROM __dbmine_answer AS __dbmine_new $joins
)
