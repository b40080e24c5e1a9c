SELECT $groups $fields FROM __dbmine_scores
