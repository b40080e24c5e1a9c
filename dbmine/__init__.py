"""Data mining that runs as SQL inside DuckDB."""

from dbmine import algorithms as _algorithms
from dbmine.engine.register import connect, register
from dbmine.errors import SkippedGroupsWarning
from dbmine.spec import CATALOGUE as _CATALOGUE
from dbmine.wrappers import wrapper as _wrapper

_algorithms.load()
globals().update({name: _wrapper(function) for name, function in _CATALOGUE.items()})

__all__ = ["SkippedGroupsWarning", "connect", "register"]
__all__ += sorted(_CATALOGUE)
