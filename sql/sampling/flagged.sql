-- The source's rows, with the driver's flags for each. Those come 32 to a word, so that the join is with few rows.
(
    SELECT
        __dbmine_kept.*,
        (__dbmine_flags.kept >> (__dbmine_place & 31)) & 1 = 1 AS __dbmine_is_kept,
        (__dbmine_flags.marked >> (__dbmine_place & 31)) & 1 = 1 AS __dbmine_is_marked
    FROM __dbmine_kept JOIN __dbmine_answer AS __dbmine_flags ON __dbmine_place >> 5 = __dbmine_flags.word
)
