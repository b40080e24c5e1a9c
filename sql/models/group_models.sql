-- Models are numbered in the order of `keys`.
SELECT models, [m.key FOR m IN facts] AS keys, [m.labels FOR m IN facts] AS labels_by_model,
    flatten(labels_by_model) AS labels, $each_key
FROM (SELECT $models AS models, list({labels: $labels, key: $key, $keys}) AS facts FROM $model)
