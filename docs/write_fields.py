"""Rewrites the field tables of metrics.md from the catalogue: python docs/write_fields.py"""

from pathlib import Path

from tracelake.query.fields import SHARED_FIELDS, VIEWS, Fields

PAGE = Path(__file__).with_name("metrics.md")
MARK = "<!-- Written by docs/write_fields.py from here on. -->"


def field_table(fields: Fields) -> str:
    rows = (f"| `{name}` | {field.kind} | {field.description} |" for name, field in fields.items())
    return "\n".join(["| Field | Type | Meaning |", "|---|---|---|", *rows])


def render() -> str:
    parts = [PAGE.read_text().partition(MARK)[0] + MARK, f"### In every view\n\n{field_table(SHARED_FIELDS)}"]
    for name, view in VIEWS.items():
        parts.append(
            f"### `{name}`\n\n{view.grain} Dated by {view.dated_by}.\n\n{field_table(view.own_fields)}"
        )
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
