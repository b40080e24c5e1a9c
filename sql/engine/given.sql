-- Ids listed in an argument. One that cannot be a value of the column's type becomes NULL, and matches nothing.
SELECT TRY(cast_to_type(text, example)) AS id, position
FROM unnest($texts::VARCHAR[]) WITH ORDINALITY AS given(text, position), (SELECT $typed AS example)
