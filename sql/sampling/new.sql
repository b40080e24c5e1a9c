UNION ALL (
    WITH __dbmine_parents AS MATERIALIZED (
        SELECT list(struct_pack(@@) ORDER BY __dbmine_place) FROM __dbmine_kept
        WHERE get_bit((SELECT any_value(marked)::BIT FROM __dbmine_answer), __dbmine_place::INTEGER) = 1
    )
    SELECT $listed, true
    FROM (SELECT *, (FROM __dbmine_parents)[base] AS __dbmine_base $partner FROM __dbmine_answer WHERE base > 0) AS __dbmine_new
)
