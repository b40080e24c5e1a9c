-- The rules, read once: they may be a stream, or a view that mines them. $kept are columns that pass through.
__dbmine_numbered AS MATERIALIZED (
    SELECT row_number() OVER ($order) - 1 AS rule, *
    FROM (SELECT $keys $antecedent AS antecedent, $consequent AS consequent $kept FROM $source)
)
