"""SQL as text: quoting, and the templates under sql/."""

import functools
import math
import re
import string
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries sql/ inside the package; a checkout has it alongside.
_DIRECTORY = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """A SQL constant for a Python value. A type with no constant of its own, such as a date, becomes text."""
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | Decimal):
        return str(value)
    if isinstance(value, float):
        # An exponent makes DuckDB read a long fraction as the same DOUBLE, and not as a DECIMAL.
        text = repr(float(value))
        return (text + "e0" * (len(text) > 8 and "e" not in text)) if math.isfinite(value) else f"'{text}'::DOUBLE"
    if isinstance(value, bytes):
        return f"from_hex('{value.hex()}')"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(str(key))}: {literal(field)}" for key, field in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    text = "'" + str(value).replace("'", "''") + "'"
    return "(" + text.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else text


def render(template: str, /, **fragments: object) -> str:
    """The file sql/<template>.sql with each `$name` replaced by a fragment that is already quoted."""
    return _template(template).substitute(fragments)


@functools.cache
def _template(name: str) -> string.Template:
    text = (_DIRECTORY / f"{name}.sql").read_text(encoding="utf-8")
    return string.Template(re.sub(r"(?m)^\s*--.*\n", "", text).strip())
