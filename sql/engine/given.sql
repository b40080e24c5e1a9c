-- Ids listed in an argument. One that cannot be a value of the column's type becomes NULL, and matches nothing.
SELECT TRY($typed) AS id, position
FROM unnest($texts::VARCHAR[]) WITH ORDINALITY AS given(text, position)
