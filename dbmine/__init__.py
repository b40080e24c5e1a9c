"""Data mining that runs as SQL inside DuckDB."""

import importlib as _importlib
import typing as _typing

from dbmine import algorithms as _algorithms
from dbmine.engine.register import connect, register
from dbmine.errors import DbmineWarning
from dbmine.model import Model
from dbmine.models.reports import UsesModel as _UsesModel
from dbmine.spec import CATALOGUE as _CATALOGUE
from dbmine.wrappers import dbmine_functions
from dbmine.wrappers import wrapper as _wrapper

if _typing.TYPE_CHECKING:
    from dbmine import plots as plots
    from dbmine.api import *  # noqa: F403
else:

    def __getattr__(name):
        """`dbmine.plots` loads Matplotlib, so it waits until it is wanted."""
        if name != "plots":
            raise AttributeError(f"module 'dbmine' has no attribute {name!r}")
        return _importlib.import_module("dbmine.plots")


__version__ = "0.1.0"

_algorithms.load()
for _name, _function in _CATALOGUE.items():
    globals()[_name] = _wrapper(_function)
    if issubclass(_function, _UsesModel):
        setattr(Model, _name, globals()[_name])

__all__ = ["DbmineWarning", "Model", "connect", "dbmine_functions", "register"]
__all__ += sorted(_CATALOGUE)
