"""What `compare` measures in each conversation."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tracelake.errors import TracelakeError
from tracelake.lake import Snapshot, Window
from tracelake.lake.table import VERSION
from tracelake.lake.tables.derived import CONVERSATIONS, OBSERVATIONS
from tracelake.lake.tables.landed import FEEDBACK, JUDGEMENTS, SPANS
from tracelake.lake.tables.patterns import PATTERN_ASSIGNMENTS, PATTERNS
from tracelake.query.scope import Scope
from tracelake.query.trends.census import COHORT, IS_PROBLEM, OBSERVATION_KEY

DIMENSIONS = {**{name: name for name in (*VERSION, "service_name")}, "model": "gen_ai.request.model"}

_AMOUNTS = {
    "cost_usd": ("cost", "Cost of a conversation", "usd"),
    "tokens": ("cost", "Tokens in a conversation", "tokens"),
    "llm_call": ("latency", "Model call latency", "ms"),
    "tool_call": ("latency", "Tool call latency", "ms"),
    "duration_ms": ("latency", "Length of a conversation", "ms"),
}
_OUTCOMES = {"resolution": ("resolved", "blocked", "abandoned"), "sentiment": ("positive", "negative")}
_MEASURE_SCHEMA = {
    "measure": pl.String,
    "kind": pl.String,
    "name": pl.String,
    "unit": pl.String,
    "rise_is_bad": pl.Boolean,
    "sparse": pl.Boolean,
}


@dataclass(frozen=True)
class Readings:
    measures: pl.DataFrame
    """One row a `measure`. A `sparse` one is zero in each conversation that has no value for it."""
    values: pl.DataFrame
    """`conversation_key`, `measure` and `value`."""
    intents: pl.DataFrame
    """`conversation_key`, and the pattern of its first request as `intent`."""


def read_conversations(snapshot: Snapshot, scope: Scope, window: Window, by: str) -> pl.DataFrame:
    """One row a conversation, with its amounts, and the `versions` (values of `by`) in its spans."""
    if by.startswith("metadata."):
        path = f"$[{json.dumps(by.removeprefix('metadata.'), ensure_ascii=False)}]"
        version = pl.col("metadata").str.json_path_match(path)
    elif by in DIMENSIONS:
        version = pl.col(DIMENSIONS[by])
    else:
        raise TracelakeError(
            f"Cannot compare by {by!r}. Give one of {', '.join(DIMENSIONS)} or metadata.KEY."
        )
    latencies = {
        kind: pl.when(pl.col("type") == kind).then(pl.col("duration_ns") / 1e6)
        for kind in ("llm_call", "tool_call")
    }
    spans = (
        snapshot.scan(SPANS, Window(window.start))
        .filter(scope.holds(), pl.col("type") != "other")
        .select("conversation_key", version=version, **latencies)
        .group_by("conversation_key")
        .agg(pl.mean(*latencies), least=pl.min("version"), most=pl.max("version"))
    )
    return (
        snapshot.scan(CONVERSATIONS, window)
        .filter(scope.holds())
        .select(
            *("conversation_key", *COHORT, *_OUTCOMES, "status", "cost_usd", "duration_ms"),
            tokens=pl.col("input_tokens") + pl.col("output_tokens"),
        )
        .join(spans, "conversation_key", how="left")
        .with_columns(
            version=pl.when(pl.col("least") == pl.col("most")).then("least"),
            mixed=(pl.col("least") != pl.col("most")).fill_null(False),
        )
        .collect()
    )


def take_readings(snapshot: Snapshot, conversations: pl.DataFrame, window: Window) -> Readings:
    keys, onward = conversations["conversation_key"], Window(window.start)
    patterns = (
        snapshot.scan(PATTERNS).select("pattern_id", "name", "lens", "runtime_group", "muted").collect()
    )
    # As enums, ids group and sort at the speed of numbers.
    pattern_id = pl.col("pattern_id").cast(pl.Enum(patterns["pattern_id"].sort()), strict=False)
    patterns = patterns.with_columns(pattern_id)
    assignments = snapshot.scan_conversations(PATTERN_ASSIGNMENTS, keys, onward)
    observations = (
        snapshot.scan_conversations(OBSERVATIONS, keys, onward)
        .select(
            "conversation_key", OBSERVATION_KEY, "segment", "lens", "label", "confidence", problem=IS_PROBLEM
        )
        .join(assignments.select(OBSERVATION_KEY, pattern_id), "observation_key", how="left")
        .collect(engine="in-memory")
    )
    intents = (
        observations.filter(pl.col("pattern_id").is_not_null(), lens="user_intent")
        .sort("segment", -pl.col("confidence"), "pattern_id")
        .unique("conversation_key", keep="first")
        .select("conversation_key", intent="pattern_id")
    )
    muted = patterns.filter("muted")["pattern_id"]
    heard = observations.filter(~pl.col("pattern_id").is_in(muted.implode()).fill_null(False))
    parts = [
        _patterns(heard, patterns),
        _labels(heard),
        _outcomes(conversations),
        _amounts(conversations),
        _verdicts(snapshot, keys, onward),
    ]
    measures = pl.concat((measures for measures, _ in parts), how="diagonal")
    measure = pl.col("measure").cast(pl.Enum(measures["measure"].sort()), strict=False)
    values = pl.concat(v.select("conversation_key", measure, pl.col("value").cast(float)) for _, v in parts)
    return Readings(measures.with_columns(measure), values, intents)


_Part = tuple[pl.DataFrame, pl.DataFrame]


def _describe(rows: Sequence[tuple[str, str, str, str, bool, bool]]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=_MEASURE_SCHEMA, orient="row")


def _patterns(observations: pl.DataFrame, patterns: pl.DataFrame) -> _Part:
    moods = observations.group_by("pattern_id").agg(problem=pl.mean("problem") >= 0.5)
    measures = (
        patterns.join(moods, "pattern_id")
        .cast({"pattern_id": pl.String})
        .select(
            *("name", "pattern_id", "lens", "runtime_group"),
            measure="pattern_id",
            kind=pl.lit("pattern"),
            unit=pl.lit("share"),
            # One way of succeeding may give way to another, so only a problem gets worse or better.
            rise_is_bad=pl.when("problem").then(True),
            sparse=True,
        )
    )
    values = observations.select("conversation_key", measure="pattern_id").drop_nulls().unique()
    return measures, values.with_columns(value=1)


def _labels(observations: pl.DataFrame) -> _Part:
    faults = observations.filter(pl.col("lens").is_in(["agent_struggle", "environment_issue"])).drop_nulls(
        "label"
    )
    measures = [(f"label:{name}", "label", name, "share", True, True) for name in faults["label"].unique()]
    values = faults.select("conversation_key", measure="label:" + pl.col("label")).unique()
    return _describe(measures), values.with_columns(value=1)


def _outcomes(conversations: pl.DataFrame) -> _Part:
    measures = [
        (name, kind, name.capitalize(), "share", name not in ("resolved", "positive"), True)
        for kind, names in _OUTCOMES.items()
        for name in names
    ]
    values = conversations.unpivot(list(_OUTCOMES), index="conversation_key", value_name="measure")
    return _describe(measures), values.drop_nulls().with_columns(value=1)


def _amounts(conversations: pl.DataFrame) -> _Part:
    measures = _describe([(column, *described, True, False) for column, described in _AMOUNTS.items()])
    amounts = conversations.select("conversation_key", pl.col(*_AMOUNTS).cast(float))
    return measures, amounts.unpivot(index="conversation_key", variable_name="measure").drop_nulls()


def _verdicts(snapshot: Snapshot, keys: pl.Series, window: Window) -> _Part:
    """Shares of the conversations that were rated or judged, since few are."""
    feedback = snapshot.scan_conversations(FEEDBACK, keys, window).select(
        "conversation_key", measure=pl.lit("Negative feedback"), value=pl.col("sentiment") == "negative"
    )
    judgements = (
        snapshot.scan_conversations(JUDGEMENTS, keys, window)
        .filter(pl.col("result") != "not_applicable")
        .select(
            "conversation_key",
            measure="Failed judge " + pl.col("judge_id").fill_null("(unnamed)"),
            value=pl.col("result") == "fail",
        )
    )
    verdicts = pl.concat([feedback, judgements]).drop_nulls().group_by("conversation_key", "measure")
    values = verdicts.agg(pl.col("value").any()).collect()
    return _describe(
        [(name, "verdict", name, "share", True, False) for name in values["measure"].unique()]
    ), values
