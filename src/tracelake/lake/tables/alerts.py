"""Spikes that have been reported, so that each is reported once. No row holds a conversation's text or id."""

import polars as pl

from tracelake.lake.table import INT, SCOPE, TEXT, TIME, VERSION, Table

ALERTS = Table(
    "alerts",
    grain="One spike in one runtime group and environment, with the signals that rose along with it.",
    key=("alert_id",),
    columns={
        **SCOPE,
        "runtime_group": VERSION["runtime_group"],
        "environment": VERSION["environment"],
        "alert_id": (TEXT, "A UUID."),
        "status": (TEXT, "`open`; then `recovered`, or `accepted` once it has lasted a week."),
        "signal": (TEXT, "What spiked, such as `tool:get_order` or `resolution:blocked`."),
        "related_signals": (pl.List(TEXT), "What else spiked in the same conversations."),
        "description": (TEXT, "One sentence, with the counts when it was raised."),
        "recipe_git_commit_sha": (TEXT, "The commit of most of the affected conversations."),
        "since": (TIME, "The last activity of the earliest conversation that raised it."),
        "affected": (INT, "Conversations with the signal, when it was raised."),
        "conversations": (INT, "Out of how many."),
        "baseline_affected": (INT, "Conversations with the signal in the week before."),
        "baseline_conversations": (INT, "Out of how many."),
        "raised_at": (TIME, "By the pipeline's clock."),
        "closed_at": (TIME, "By the pipeline's clock."),
        "notifying_at": (TIME, "Set while a run is calling the webhook, so that no other does."),
        "notified_at": (TIME, "When the webhook accepted it."),
    },
)
