-- The rules, read once: they may be a stream, or a view that mines them. They are held if the output joins them again.
__dbmine_numbered AS $materialized (
    SELECT row_number() OVER () - 1 AS rule, $keys $antecedent AS antecedent, $consequent AS consequent $others
    FROM $source
)
