"""Damaged records and bytes end in rows or rejects, never in a crash. FUZZ_ROUNDS makes the run longer."""

import copy
import gzip
import os
import random
from compression import zstd

import polars as pl
import pytest

from tests.ingest import test_exports, test_otlp
from tests.ingest.building import TOOL, attributes, request, span
from tests.ingest.reading import lines, parse, turns_of
from tests.support import agent, tool, trace
from tracelake.ingest.parsing import parse_rejects
from tracelake.ingest.reconcile import drop_duplicates, link_traces
from tracelake.lake import Snapshot
from tracelake.lake.tables.landed import SPANS
from tracelake.settings.ingest import IngestSettings

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 3))
CALL = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"id": 5}'}}
MESSAGES = [
    {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "found"},
]
RECORDS = [
    trace(
        "llm_call",
        llm={
            "provider": "openai",
            "model": "gpt-4o",
            "inputMessages": MESSAGES,
            "inputTokens": 5,
            "outputMessage": "x",
        },
    ),
    tool("find", {"id": 5}, "found", availableTools=[{"name": "find"}], metadata={"project": "p"}),
    agent("Here", retrievedContext={"documents": [{"content": "x"}]}),
    trace("feedback", feedback={"name": "up", "value": 1, "properties": {"a": 1}}),
    trace("judgement", judgement={"judgeId": "j", "result": "pass"}),
    test_otlp.REQUEST,
    request(
        span(1, values=TOOL, events=[{"name": "gen_ai.choice", "attributes": attributes({"message": "x"})}])
    ),
    test_otlp.logs({"event.name": "introspection.feedback", "properties.value": 1}),
    {"trace": {"id": "t", "sessionId": "c"}, "observations": [test_exports.GENERATION]},
    {"post": [test_exports.RUN | {"end_time": None}], "patch": [test_exports.RUN | {"run_type": None}]},
    {"messages": MESSAGES, "tools": [CALL]},
    {
        "request": {"messages": MESSAGES},
        "response": {"choices": [{"message": MESSAGES[1]}], "usage": {"prompt_tokens": 1}},
    },
]
ODD = [
    None,
    True,
    -1,
    0,
    1.5,
    1e300,
    2**70,
    "",
    " ",
    "x",
    "\ud83d",
    "\0",
    "[",
    "[1]",
    '{"a":[]}',
    "9" * 30,
    [],
    [[]],
    [None],
    ["x"],
    {},
    [{}],
]


def places(value):
    for key in (
        list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from places(value[key])


def damaged(record, rng):
    record = copy.deepcopy(record)
    spots = list(places(record))
    for holder, key in rng.choices(spots, k=rng.randint(1, 3)):
        other, other_key = rng.choice(spots)
        holder[key] = copy.deepcopy(rng.choice(ODD) if rng.random() < 0.8 else other[other_key])
    return record


def read_through(content):
    parsed, lake = parse(content), Snapshot("", 0, lambda table: [])
    spans = link_traces(lake, drop_duplicates(lake, SPANS, parsed["spans"]))[1]
    required = ["conversation_key", "trace_id", "span_id", "type", "start_time", "record_key"]
    assert spans.filter(pl.any_horizontal(pl.col(required).is_null())).is_empty()
    assert all(type(turn.text) is str for turn in turns_of(spans))
    parse_rejects(parsed["rejects"], "/inbox", IngestSettings())
    return parsed


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_damaged_records(seed):
    rng = random.Random(seed)
    parsed = read_through(lines(*(damaged(record, rng) for record in RECORDS * 100)))
    assert parsed["spans"].height and parsed["rejects"].height


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_damaged_bytes(seed):
    rng, text = random.Random(seed), lines(*RECORDS)
    files = [
        *(text, gzip.compress(text), zstd.compress(text), text.decode().encode("utf-16")),
        *(test_otlp.PROTOBUF, test_otlp.prefixed(test_otlp.PROTOBUF, zstd.compress(test_otlp.PROTOBUF))),
        *(test_exports.as_csv(test_exports.GENERATION), test_exports.as_parquet(test_exports.RUN)),
    ]
    for file in files * 2:
        content = bytearray(file)
        for _ in range(rng.choice([1, 3, 30])):
            at = rng.randrange(len(content))
            content[at : at + rng.choice([0, 1, 1, 9])] = bytes(
                [rng.choice([*b'{}[]",:\\\n\0', rng.randrange(256)])]
            )
        assert (
            any(rows.height for rows in read_through(bytes(content)).values()) or file is test_otlp.PROTOBUF
        )
