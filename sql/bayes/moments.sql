{rows: count($x), mass: count($x)::DOUBLE, mean: favg($x), variance: var_pop($x)}
