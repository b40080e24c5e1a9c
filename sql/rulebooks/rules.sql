-- A row for each rule.
SELECT $groups rule $measures FROM __dbmine_numbered
