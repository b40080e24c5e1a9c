-- Whether a column has a collation. These texts are in plain order, and nocase, noaccent, nfc or a locale upsets it.
list_grade_up(cast_to_type(['B', 'a', 'e' || chr(769), 'f', 'é'], [$column::VARCHAR]), 'ASC') <> [1, 2, 3, 4, 5]
