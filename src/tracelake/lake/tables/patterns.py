"""Patterns, their members and their history."""

import polars as pl

from tracelake.lake.table import BOOL, CONVERSATION, FLOAT, INT, SCOPE, TEXT, TIME, Columns, Table

VECTOR = pl.List(pl.Float32())

_PATTERN_SCOPE: Columns = {
    **SCOPE,
    "lens": (TEXT, "The lens of its observations."),
    "runtime_group": (TEXT, "Null for the project's bucket of observations with no group."),
}

PATTERNS = Table(
    "patterns",
    grain="One pattern, active or retired.",
    key=("pattern_id",),
    columns={
        **_PATTERN_SCOPE,
        "pattern_id": (TEXT, "A UUID that lasts while the pattern stays the same thing."),
        "name": (TEXT, "Distinct within its scope."),
        "description": (TEXT, "What its observations have in common."),
        "example_ids": (pl.List(TEXT), "Its most typical observations."),
        "status": (TEXT, "`active` or `retired`."),
        "action": (TEXT, "Its latest change: `created`, `updated` or `retired`."),
        "reason": (TEXT, "Why that change was made."),
        "muted": (BOOL, "Left out of rankings and alerts."),
        "created_at": (TIME, "The time of its earliest observation when it was found."),
        "updated_at": (TIME, "The data's time at its latest change."),
        "last_detected_at": (TIME, "The time of its latest observation."),
        "retired_at": (TIME, "The data's time when it retired."),
        "replacement_pattern_id": (TEXT, "The pattern that it was merged into."),
        "derived_from_pattern_id": (TEXT, "The pattern that it split from."),
        "run_id": (TEXT, "The clustering run behind its latest change."),
        "map_x": (FLOAT, "With `map_y`, its place on its scope's map."),
        "map_y": (FLOAT, "Close patterns are alike."),
        "outcome": (TEXT, "The resolution or sentiment that its observations share, on those two lenses."),
        "named_by": (TEXT, "`local`, `llm` or `user`."),
        "named_from": (pl.List(TEXT), "The observations that its name and description were written from."),
        "merged_by_user": (BOOL, "It still attracts observations, which count for its replacement."),
        "centroid": (VECTOR, "The mean direction of its members' embeddings."),
        "min_score": (FLOAT, "The similarity to the centroid that a new member needs."),
        "templates": (pl.List(INT), "Hashes of the repeated wordings that belong to it."),
        "model": (TEXT, "The embedding model of the centroid."),
        "fitted_run_id": (TEXT, "The clustering run that last looked at it."),
    },
)

_ASSIGNMENT: Columns = {
    **CONVERSATION,
    "observation_id": (TEXT, "The observation."),
    "observed_at": (TIME, "The observation's time."),
    "pattern_id": (TEXT, "The pattern."),
    "matched_pattern_id": (TEXT, "The same, or the pattern that it resembles and a user merged into that."),
    "method": (TEXT, "`classified` (on a tick), `patterned` (by clustering), `manual` or `superseded`."),
    "score": (FLOAT, "Cosine similarity to the pattern's centroid."),
    "run_id": (TEXT, "The clustering run that made it, or whose patterns it was compared with."),
    "assigned_at": (TIME, "By the pipeline's clock."),
}

PATTERN_ASSIGNMENTS = Table(
    "pattern_assignments",
    grain="The pattern that one current observation is in. An observation that fits nowhere has no row.",
    key=("observation_id",),
    time="observed_at",
    daily=True,
    columns=_ASSIGNMENT,
)

ASSIGNMENT_HISTORY = Table(
    "assignment_history",
    grain="One change of an observation's pattern. A null `pattern_id` unassigns it.",
    key=("event_id",),
    time="assigned_at",
    columns={"event_id": (TEXT, "A UUID."), **_ASSIGNMENT},
)

CLUSTERING_RUNS = Table(
    "clustering_runs",
    grain="One clustering of one scope.",
    key=("run_id",),
    time="ran_at",
    columns={
        **_PATTERN_SCOPE,
        "run_id": (TEXT, "A UUID."),
        "ran_at": (TIME, "By the pipeline's clock."),
        "status": (TEXT, "`completed` or `failed`."),
        "trigger": (TEXT, "`schedule` or `manual`."),
        "observation_count": (INT, "Observations in the window."),
        "pattern_count": (INT, "Active patterns afterwards."),
        "noise_count": (INT, "Observations in the window that fit nowhere."),
        "params": (TEXT, "JSON: the window, model and parameters."),
        "input_hash": (TEXT, "Covers its observations and parameters. No change, no new run."),
        "replaces_run_id": (TEXT, "The scope's previous run."),
        "error": (TEXT, "Why it failed."),
    },
)

EMBEDDINGS = Table(
    "embeddings",
    grain="One observation topic of one project, under one model.",
    key=("text_key", "model"),
    # Left in order of arrival: a window's texts, and the common ones, then share few row groups.
    rows_per_group=1_000,
    rows_per_file=20_000,
    columns={
        "text_key": (INT, "64-bit hash of an observation's organization, project and `topic`."),
        "model": (TEXT, "The embedding model."),
        "vector": (VECTOR, "Of unit length."),
    },
)
