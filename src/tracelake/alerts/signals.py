"""What went wrong in each recent conversation."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from tracelake.lake import Snapshot, Window
from tracelake.lake.tables.derived import ASSIGN_QUEUE, OBSERVATIONS, SEGMENTS
from tracelake.lake.tables.landed import SPANS
from tracelake.lake.tables.patterns import PATTERN_ASSIGNMENTS, PATTERNS
from tracelake.observe.masking import mask

TABLES_READ = (SEGMENTS, SPANS, OBSERVATIONS, ASSIGN_QUEUE, PATTERN_ASSIGNMENTS, PATTERNS)
COHORT = ("organization", "project", "runtime_group", "environment")
HISTORY = timedelta(days=8)
LONGEST_WINDOW = timedelta(hours=24)

# More would hardly sharpen a baseline, and would make each tick cost as much as a week.
_BASELINE_CONVERSATIONS = 10_000
_SHOWN_AT_ONCE = ("tool", "error")
_PHRASES = {
    "tool": "a failed call of {}",
    "error": "{} error",
    "label": "the label {}",
    "resolution": "the resolution {}",
    "sentiment": "{} sentiment",
    "unassigned": "an observation on {} that fits no pattern",
}
_MAX_NAME_LENGTH = 64


@dataclass(frozen=True)
class Recent:
    segments: pl.DataFrame
    """One row a segment, with its cohort, times and sole commit. `observer` is null until it is analysed."""
    signals: pl.DataFrame
    """`segment_id` and `signal`."""


def needs_analysis(signal: str) -> bool:
    """Errors show as soon as their spans land. The rest wait for the conversation to be observed."""
    return signal.partition(":")[0] not in _SHOWN_AT_ONCE


def in_words(signal: str) -> str:
    kind, _, name = signal.partition(":")
    return _PHRASES[kind].format({"model": "a model", "other": "an"}[name] if kind == "error" else name)


def read_recent(lake: Snapshot, now: datetime, history: timedelta = HISTORY) -> Recent:
    window = Window(now - history)
    observed = (pl.col("status") == "analysed") & ~pl.col("queued").fill_null(False)
    # Until they have been compared with the patterns, observations would pass for unassigned.
    queued = (
        lake.scan(ASSIGN_QUEUE).select("conversation_key", started_at="observed_at", queued=True).unique()
    )
    keys = _watched(lake, window, now)
    segments = (
        lake.scan_conversations(SEGMENTS, keys, window)
        .filter(pl.col("last_activity_at") <= now)
        .join(queued, ["conversation_key", "started_at"], how="left")
        .select(
            *(*COHORT, "conversation_key", "segment_id", "started_at", "last_activity_at"),
            commit=pl.when(commit_count=1).then("recipe_git_commit_sha"),
            observer=pl.when(observed).then("observer"),
        )
        .collect()
    )
    patterns = lake.scan(PATTERNS).select("pattern_id", "muted")
    assigned = (
        lake.scan_conversations(PATTERN_ASSIGNMENTS, keys, window)
        .select("observation_id", "pattern_id")
        .join(patterns, "pattern_id")
    )
    observations = (
        lake.scan_conversations(OBSERVATIONS, keys, window)
        .select(
            "observation_id", "segment_id", "conversation_key", "lens", "label", "resolution", "sentiment"
        )
        .join(assigned, "observation_id", how="left")
        .collect()
    )
    muted = pl.col("muted").fill_null(False)
    muted_ones = observations.filter(muted)
    muted_evidence = lake.scan_conversations(OBSERVATIONS, muted_ones["conversation_key"], window).join(
        muted_ones.lazy(), "observation_id", how="semi"
    )
    signals = pl.concat(
        [
            _errors(lake, window, segments, muted_evidence),
            _observed(observations.filter(~muted)),
        ]
    ).unique()
    # A tool's name comes from a trace, and a model may have put anything there.
    names = {signal: mask(signal)[:_MAX_NAME_LENGTH] for signal in signals["signal"].unique()}
    return Recent(segments, signals.with_columns(pl.col("signal").replace(names)).unique())


def _watched(lake: Snapshot, window: Window, now: datetime) -> pl.Series:
    """Every conversation that a window can hold, and a fixed sample of each cohort's earlier ones."""
    segments = lake.scan(SEGMENTS, window)
    is_recent = pl.col("last_activity_at") > now - LONGEST_WINDOW
    key = pl.col("conversation_key")
    earlier = segments.filter(~is_recent).group_by(COHORT).agg(key.bottom_k(_BASELINE_CONVERSATIONS))
    both = pl.concat([segments.filter(is_recent).select(key), earlier.select(key.explode())])
    return both.unique().collect().to_series()


def _errors(lake: Snapshot, window: Window, segments: pl.DataFrame, muted: pl.LazyFrame) -> pl.DataFrame:
    signal = (
        pl.when(pl.col("type") == "tool_call")
        .then("tool:" + pl.col("gen_ai.tool.name").fill_null("(unnamed)"))
        .when(pl.col("type") == "llm_call")
        .then(pl.lit("error:model"))
        .otherwise(pl.lit("error:other"))
    )
    evidence = muted.select("segment_id", span_id="evidence", muted=True).explode("span_id").unique()
    failures = (
        lake.scan(SPANS, window)
        .filter(pl.col("status") == "Error", pl.col("type") != "other")
        .select("conversation_key", "span_id", "start_time", signal=signal)
        .sort("start_time")
        .join_asof(
            segments.lazy().sort("started_at"),
            left_on="start_time",
            right_on="started_at",
            by="conversation_key",
            check_sortedness=False,
        )
        .filter(pl.col("start_time") <= pl.col("last_activity_at"))
        .join(evidence, ["segment_id", "span_id"], how="left")
        .group_by(*COHORT, "segment_id", "signal")
        .agg(muted=pl.when(pl.first("observer").is_not_null()).then(pl.col("muted").any()))
    )
    # A fresh error has no pattern yet, so a signal is muted when most of its observed errors are.
    mostly_muted = pl.col("muted").mean().over(*COHORT, "signal").fill_null(0) > 0.5
    return failures.filter(~mostly_muted).select("segment_id", "signal").collect()


def _observed(observations: pl.DataFrame) -> pl.DataFrame:
    cases = {
        "label": (pl.col("lens").is_in(["agent_struggle", "environment_issue"]), "label"),
        "resolution": (pl.col("resolution") != "resolved", "resolution"),
        "sentiment": (pl.col("sentiment") == "negative", "sentiment"),
        "unassigned": (pl.col("pattern_id").is_null(), "lens"),
    }
    signals = {
        kind: pl.when(applies).then(f"{kind}:" + pl.col(name)) for kind, (applies, name) in cases.items()
    }
    by_kind = observations.select("segment_id", **signals)
    return (
        by_kind.unpivot(index="segment_id", value_name="signal").select("segment_id", "signal").drop_nulls()
    )
