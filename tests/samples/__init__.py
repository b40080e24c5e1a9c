"""A small source for every function, on which the contract suite calls it. Each family has a module."""

import dataclasses
import importlib
import pkgutil


@dataclasses.dataclass(frozen=True)
class Sample:
    rows: str
    """A query with a few hundred rows, and a column `store` that splits them into groups."""
    columns: dict[str, str]
    """The parameters that name columns, each with the column it is given."""
    ids: tuple[str, ...] = ()
    """The columns of ids that come back in the output, holding integers from 0 to 9."""
    output_ids: str = ""
    """An expression over the output that lists some of those ids."""
    options: str = ""
    model: str = ""
    """For a function that scores rows, the call that makes its model from the table `sample`."""


SAMPLES = {
    name: sample
    for family in pkgutil.iter_modules(__path__)
    for name, sample in importlib.import_module(f"{__name__}.{family.name}").SAMPLES.items()
}
