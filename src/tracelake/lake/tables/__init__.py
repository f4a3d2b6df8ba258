"""Every table of the lake, each declared once."""

from tracelake.lake.table import Table
from tracelake.lake.tables import alerts, derived, inbox, landed, llm, patterns

TABLES: dict[str, Table] = {
    table.name: table
    for module in (landed, inbox, derived, patterns, llm, alerts)
    for table in vars(module).values()
    if isinstance(table, Table)
}
