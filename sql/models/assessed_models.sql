-- Each model that assess.sql has loaded, on as many rows as it has classes.
SELECT $groups handle AS loaded, number, unnest($labels) AS label, unnest(range(greatest(len(labels), 1))) AS position
FROM (
    SELECT $keys handle, unnest(labels_by_model) AS labels, unnest(range(len(labels_by_model))) AS number
    FROM __dbmine_models
)
