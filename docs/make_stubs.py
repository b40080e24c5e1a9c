"""Writes dbmine/api.pyi, from which editors and type checkers learn the functions that dbmine makes as it loads."""

import inspect
import textwrap
from pathlib import Path

import dbmine
from dbmine.spec import CATALOGUE

PATH = Path(__file__).parent.parent / "dbmine" / "api.pyi"
HEAD = '''"""Written by docs/make_stubs.py from the declarations in the code."""
from collections.abc import Mapping, Sequence
from typing import Any, Literal
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from dbmine.model import Model
'''


def definition(name, indent=""):
    function = getattr(dbmine, name)
    signature = inspect.signature(function)
    parameters = [
        "*, " * (p.kind is p.KEYWORD_ONLY)
        + f"{p.name}: {p.annotation}"
        + f" = {p.default!r}" * (p.default is not p.empty)
        for p in signature.parameters.values()
    ]
    parameters[0] = "self" if indent else parameters[0]
    lines = [line for text in function.__doc__.split("\n") for line in textwrap.wrap(text, 108) or [""]]
    doc = textwrap.indent(
        "\n".join(line for line in lines if not (indent and line.startswith("model:"))), indent + "    "
    )
    head = f"{indent}def {name}({', '.join(parameters)}) -> {signature.return_annotation}:"
    return f'{head}\n{indent}    """{doc.strip()}"""\n'


def stubs():
    methods = [definition(name, "    ") for name in sorted(CATALOGUE) if hasattr(dbmine.Model, name)]
    return "\n".join([HEAD, *map(definition, sorted(CATALOGUE)), "class Methods:", *methods])


if __name__ == "__main__":
    PATH.write_text(stubs(), encoding="utf-8")
