"""Spikes that have been reported, so that each is reported once."""

from tracelake.lake.table import SCOPE, TEXT, TIME, Table

ALERTS = Table(
    "alerts",
    grain="One spike in one rate.",
    key=("alert_id",),
    columns={
        **SCOPE,
        "alert_id": (TEXT, "A UUID."),
        "raised_at": (TIME, "By the pipeline's clock."),
    },
)
