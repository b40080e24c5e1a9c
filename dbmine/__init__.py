"""Data mining that runs as SQL inside DuckDB."""

from dbmine import algorithms as _algorithms
from dbmine.engine.register import connect, register
from dbmine.errors import DbmineWarning
from dbmine.spec import CATALOGUE as _CATALOGUE
from dbmine.wrappers import dbmine_functions
from dbmine.wrappers import wrapper as _wrapper

__version__ = "0.1.0"

_algorithms.load()
globals().update({name: _wrapper(function) for name, function in _CATALOGUE.items()})

__all__ = ["DbmineWarning", "connect", "dbmine_functions", "register"]
__all__ += sorted(_CATALOGUE)
