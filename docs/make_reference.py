"""Writes reference.md from the functions' declarations."""

from pathlib import Path

import dbmine  # noqa: F401  (fills the catalogue)
from dbmine.engine.sqltext import literal
from dbmine.spec import CATALOGUE

PATH = Path(__file__).with_name("reference.md")


def reference():
    lines = ["# Reference", "", "Written by `docs/make_reference.py` from the declarations in the code."]
    for name, function in sorted(CATALOGUE.items()):
        lines += ["", f"## {name}", "", function.description(), "", "```sql", function.example + ";", "```", ""]
        lines += ["| Parameter | Default | Takes | Meaning |", "|---|---|---|---|"]
        for parameter in function.parameters():
            default = "required" if parameter.required else f"`{literal(parameter.default)}`"
            lines.append(f"| `{parameter.name}` | {default} | {parameter.expectation} | {parameter.param.doc} |")
        lines += ["", "| Column | Meaning |", "|---|---|"]
        lines += ["| The source's columns | Each row's own values. |"] * function.keeps_source
        lines += [f"| `{column}` | {meaning} |" for column, meaning in function.columns.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PATH.write_text(reference(), encoding="utf-8")
