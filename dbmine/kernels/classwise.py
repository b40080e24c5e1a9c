"""The moments of each column within each class, for rows in any order."""

from dbmine.kernels.jit import Floats, Int32s, helper, index, kernel, weight_of


@kernel
def add_moments(values: Floats, targets: Int32s, weights: Floats, centres: Floats, sums: Floats) -> None:
    """Add to sums[class, p, column] the weighted p-th powers, from 0 to 2, of the deviations from its centre."""
    _add_moments(values, targets, weights, centres, sums)


@helper
def _add_moments(values: Floats, targets: Int32s, weights: Floats, centres: Floats, sums: Floats) -> None:
    for row in range(len(values)):
        target, weight = index(targets[row]), weight_of(weights, row)
        for column in range(values.shape[1]):
            deviation = values[row, column] - centres[target, column]
            mass, deviation = (weight, deviation) if deviation == deviation else (0.0, 0.0)
            sums[target, 0, column] += mass
            sums[target, 1, column] += mass * deviation
            sums[target, 2, column] += mass * deviation * deviation
