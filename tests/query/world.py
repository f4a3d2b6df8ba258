"""A small lake with something in every table, and awkward values in most columns.

Traces go through landing and sessionizing. Observations and patterns are written here, so that these
tests depend on no model.
"""

import random
from datetime import timedelta

import polars as pl

from tests.support import LATER, START, Pipeline, agent, error, tool, trace, user
from tracelake.conversations.segment import read_spans
from tracelake.conversations.sessionize import sessionize
from tracelake.conversations.status import with_status
from tracelake.ids import derive_uuid
from tracelake.ingest.landing import land
from tracelake.lake.table import ATTRIBUTION, CONVERSATION
from tracelake.lake.tables import patterns as pattern_tables
from tracelake.lake.tables.derived import CONVERSATIONS, OBSERVATIONS, SEGMENTS, SUPERSEDED_OBSERVATIONS
from tracelake.observe.findings import LENSES

SHOP = {"organization": "acme", "project": "shop"}
BANK = {"organization": "globex", "project": "bank"}
SECRET = "bank-only"
"""In the bank's ids and texts, and nowhere else."""
SHARED_ID = "in/both"
JUNE = {"from_timestamp": "2026-06-01T00:00:00Z", "to_timestamp": "2026-07-01T00:00:00Z"}


def llm(model, session="c1", at=0, metadata=None, **call):
    return trace("llm_call", session, at, llm={"provider": "p", "model": model, **call}, metadata=metadata)


def build_world(folder, **settings):
    pipeline = Pipeline(folder, **settings)
    chance = random.Random(5)
    traces = []
    for scope, mark, count in ((SHOP, "shop", 30), (BANK, SECRET, 8)):
        for session in [SHARED_ID, *(f"{mark}-{number}" for number in range(count))]:
            traces += _conversation(chance, scope, mark, session)
    pipeline.drop(traces)
    pipeline.do(land, sessionize, lambda run: run.lake.transact(_analyse))
    return pipeline


def _conversation(chance, scope, mark, session):
    pick = chance.choice
    # Few starting times, so that many rows tie.
    at = pick([0, 1, 2, 5, 9]) * 86_400 + pick([0, 21_600, 43_200])
    optional = {
        "runtime_group": pick([f"{mark}-support", f"{mark}-sales", None]),
        "recipe_git_commit_sha": pick(["aaa111", "bbb222", None]),
        "environment": pick(["production", "Staging", None]),
        "experiment": pick([f"{mark}-trial", None]),
        "plan": pick(["free", "Pro", "it's 100%", "", None]),
        "seats": pick([1, 2.5, 40, "7", "many", True, None]),
    }
    metadata = scope | {key: value for key, value in optional.items() if value is not None}
    common = {"session": session, "metadata": metadata, "userId": pick([f"{mark}-ann", f"{mark}-bo", None])}
    for start in [at, at + 7200][: pick([1, 1, 2])]:
        yield user(f"Where is my {mark} order?", at=start, **common)
        yield llm(
            pick(["small", "large"]),
            session,
            start + 1,
            metadata,
            inputTokens=pick([None, 10, 300]),
            outputTokens=pick([None, 5, 70]),
            latencyMs=pick([None, 1.5, 20, 333, 4000]),
            temperature=pick([None, 0.1, 0.7]),
        )
        yield tool(
            pick(["find", "refund"]),
            {"order": 1},
            f"{mark} result",
            pick([True, False]),
            at=start + 2,
            **common,
        )
        if chance.random() < 0.2:
            yield error(f"{mark} timed out", at=start + 3, **common)
        yield agent(f"Your {mark} order has shipped.", at=start + 4, **common)
    own = scope | pick([{}, {"environment": "review"}])
    rating = {"name": pick(["thumbs_up", "thumbs_down"]), "value": pick([None, -1, 0.1]), "comments": mark}
    yield trace("feedback", session, at + 60, metadata=own, feedback=rating | {"properties": {"page": mark}})
    verdict = {"judgeId": f"{mark}-polite", "result": pick(["pass", "fail", "not_applicable"])}
    yield trace("judgement", session, at + pick([90, 200_000]), metadata=own, judgement=verdict)


def _analyse(tx):
    chance = random.Random(6)
    segments = tx.scan(SEGMENTS).sort("segment_id").collect()
    spans = read_spans(tx, segments)
    analysed = [
        row for row in segments.to_dicts() if row["conversation_id"] == SHARED_ID or chance.random() < 0.8
    ]
    observations = [
        _observation(chance, segment, lens, spans[segment["segment_id"]])
        for segment in analysed
        for lens in chance.sample(LENSES, 3)
    ]
    patterns, assignments = {}, []
    for row in observations:
        if chance.random() < 0.7:
            pattern = _pattern(row, chance.choice("AB"))
            patterns.setdefault(pattern["pattern_id"], pattern)
            assignments.append(
                {name: row[name] for name in (*CONVERSATION, "observation_id", "observed_at")}
                | {
                    "pattern_id": pattern["pattern_id"],
                    "method": "patterned",
                    "score": chance.choice([0.5, 0.9]),
                }
                | {"assigned_at": START + timedelta(days=12), "event_id": derive_uuid(row["observation_id"])}
            )
    superseded = [
        row
        | {
            "observation_id": derive_uuid("old", n),
            "superseded_by": row["observation_id"],
            "superseded_at": LATER,
        }
        for n, row in enumerate(observations[::10])
    ]
    runs = [
        {
            **scope,
            "run_id": derive_uuid(scope),
            "ran_at": START,
            "status": "completed",
            "params": '{"days":30}',
        }
        for scope in (SHOP, BANK)
    ]
    for table, rows in {
        OBSERVATIONS: observations,
        SUPERSEDED_OBSERVATIONS: superseded,
        pattern_tables.PATTERNS: list(patterns.values()),
        pattern_tables.PATTERN_ASSIGNMENTS: assignments,
        pattern_tables.ASSIGNMENT_HISTORY: assignments,
        pattern_tables.CLUSTERING_RUNS: runs,
    }.items():
        tx.append(table, table.frame(rows))
    done = pl.col("segment_id").is_in([row["segment_id"] for row in analysed])
    updated = segments.with_columns(status=pl.when(done).then(pl.lit("analysed")).otherwise("status"))
    tx.replace(SEGMENTS, segments, updated)
    _conclude(tx, updated, OBSERVATIONS.frame(observations))


def _conclude(tx, segments, observations):
    old = tx.scan(CONVERSATIONS).collect()
    last = observations.group_by("conversation_key").agg(
        pl.col("resolution", "sentiment").sort_by("segment").drop_nulls().last()
    )
    new = (
        with_status(old, segments)
        .drop("resolution", "sentiment")
        .join(last, on="conversation_key", how="left")
    )
    tx.replace(CONVERSATIONS, old, new)


def _observation(chance, segment, lens, spans):
    evidence = next(
        s for s in spans if s["type"] == ("user_message" if lens.startswith("user") else "tool_call")
    )
    return {name: segment[name] for name in (*CONVERSATION, *ATTRIBUTION, "segment_id", "segment")} | {
        "observation_id": derive_uuid(segment["segment_id"], lens),
        "observed_at": segment["started_at"],
        "lens": lens,
        "label": chance.choice(["slow", "wrong"]),
        "summary": f"Noted on {lens} in {segment['conversation_id']}.",
        "topic": lens,
        "severity": chance.choice(["low", "medium", "high"]),
        "confidence": chance.choice([0.55, 0.7, 0.95]),
        "resolution": chance.choice(["resolved", "blocked", "abandoned"])
        if lens == "task_resolution"
        else None,
        "sentiment": chance.choice(["positive", "negative"]) if lens == "user_sentiment" else None,
        "evidence": [evidence["span_id"]],
        "trace_id": evidence["trace_id"],
        "observer": "test/1",
    }


def _pattern(observation, letter):
    scope = {name: observation[name] for name in ("organization", "project", "lens", "runtime_group")}
    when = observation["observed_at"]
    return scope | {
        "pattern_id": derive_uuid(scope, letter),
        "name": f"{SECRET if scope['project'] == 'bank' else 'shop'} pattern {letter}",
        "description": "Much alike.",
        "example_ids": [observation["observation_id"]],
        "status": "active" if letter == "A" else "retired",
        "action": "created",
        "muted": False,
        "created_at": when - timedelta(hours=1),
        "updated_at": when,
        "last_detected_at": when if letter == "A" else None,
    }
