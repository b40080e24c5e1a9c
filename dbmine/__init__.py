"""Data mining that runs as SQL inside DuckDB."""

from dbmine import algorithms as _algorithms
from dbmine.engine.register import connect, register
from dbmine.errors import DbmineWarning
from dbmine.model import Model
from dbmine.models.reports import UsesModel as _UsesModel
from dbmine.spec import CATALOGUE as _CATALOGUE
from dbmine.wrappers import dbmine_functions
from dbmine.wrappers import wrapper as _wrapper

__version__ = "0.1.0"

_algorithms.load()
for _name, _function in _CATALOGUE.items():
    globals()[_name] = _wrapper(_function)
    if issubclass(_function, _UsesModel):
        setattr(Model, _name, globals()[_name])

__all__ = ["DbmineWarning", "Model", "connect", "dbmine_functions", "register"]
__all__ += sorted(_CATALOGUE)
