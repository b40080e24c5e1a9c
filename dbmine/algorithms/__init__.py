"""One package for each family of functions: its declarations in `__init__`, and its drivers beside them.

A declaration imports its driver only when it runs, so that importing dbmine loads no kernel.
"""

import importlib
import pkgutil


def load() -> None:
    """Import every family, which adds its functions to the catalogue."""
    for family in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{family.name}")
