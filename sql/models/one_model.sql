-- The same columns as group_models.sql gives, and quicker to bind.
SELECT $models AS models, [NULL::VARCHAR] AS keys, any_value($labels) AS labels, [any_value($labels)] AS labels_by_model
FROM $model
