-- struct_extract evaluates its key while binding, and cast_to_type then discards the subquery: no row is read.
-- typeof is given a list because it is not constant for a column of the NULL type.
-- The test for a collation is slow to bind, so only the first column and those that an argument names get it.
cast_to_type(NULL, EXISTS (
    SELECT
        struct_extract({ok: 1}, dbmine_see($bind, struct_pack(UNPACK(typeof([COLUMNS(* EXCLUDE ($first))]))))),
        struct_extract({ok: 1}, dbmine_see($bind, struct_pack(UNPACK($collated))))
    FROM (SELECT *, #1 AS $first FROM $source)
))
