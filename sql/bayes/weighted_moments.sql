-- DuckDB has no weighted variance, and sums of squares cancel. Its covariances do not: with m the plain mean,
-- covar_pop(w, x) is the mean of w (x - m), and covar_pop(w x, x) - m covar_pop(w, x) that of w (x - m)^2.
{
    rows: count($x),
    mass: sum(weight + 0 * $x),
    mean: favg($x) + covar_pop(weight, $x) / avg(weight + 0 * $x),
    variance: (covar_pop(weight * $x, $x) - favg($x) * covar_pop(weight, $x)) / avg(weight + 0 * $x)
        - (covar_pop(weight, $x) / avg(weight + 0 * $x)) ** 2
}
