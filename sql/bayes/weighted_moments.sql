-- DuckDB has no weighted variance, and sums of squares cancel. Those about a first estimate of the mean do not.
{
    rows: count($x),
    mass: sum(weight + 0 * $x),
    mean: any_value(${x}_centre) + sum(weight * ($x - ${x}_centre)) / sum(weight + 0 * $x),
    variance: sum(weight * ($x - ${x}_centre) * ($x - ${x}_centre)) / sum(weight + 0 * $x)
        - (sum(weight * ($x - ${x}_centre)) / sum(weight + 0 * $x)) ** 2
}
