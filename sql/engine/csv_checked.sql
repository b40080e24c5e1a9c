-- A CSV file's rows, once a second reading of it, as text, has raised no error.
(FROM $rows WHERE (WITH texts AS NOT MATERIALIZED (FROM $texts) $check) IS NOT NULL)
