-- struct_extract evaluates its key while binding, and cast_to_type then discards the subquery: no row is read.
-- Each comparison is false for plain text and true under some collation: nocase or a locale, noaccent, nfc.
cast_to_type(NULL, EXISTS (
    SELECT struct_extract({ok: 1}, dbmine_see(
        $bind,
        $parameter,
        struct_pack(UNPACK(typeof(COLUMNS(*)))),
        [UNPACK(
            cast_to_type('a', COLUMNS(*)::VARCHAR) < 'B'
            OR cast_to_type('é', COLUMNS(*)::VARCHAR) < 'f'
            OR cast_to_type('e' || chr(769), COLUMNS(*)::VARCHAR) > 'f'
        )]
    ))
    FROM $source
))
