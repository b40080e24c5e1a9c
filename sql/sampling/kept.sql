-- The source is read once, and its rows wait here, numbered, for the driver's answer.
__dbmine_kept AS MATERIALIZED (SELECT *, row_number() OVER () - 1 AS __dbmine_place FROM $source)
