"""Parses bytes as landing would, without a lake."""

import json
from io import BufferedReader, BytesIO

import polars as pl

from tests.support import START
from tracelake.conversations.transcript import SPAN_ORDER, build_transcript
from tracelake.ingest.containers import Source, cut_into_blocks
from tracelake.ingest.parsing import parse_blocks
from tracelake.ingest.reconcile import drop_duplicates, link_traces
from tracelake.lake import Snapshot
from tracelake.lake.tables.landed import SPANS
from tracelake.settings.ingest import IngestSettings


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def parse(content, path="file", **settings):
    blocks = cut_into_blocks(Source(f"/inbox/{path}", path, START), BufferedReader(BytesIO(content)))
    return parse_blocks(list(blocks), IngestSettings(**settings))


def settled(content, **options):
    """The spans as they would be in a lake that had only this file."""
    parsed = parse(content, **options)
    assert rejects(parsed, "line", "reason") == []
    empty = Snapshot("", 0, lambda table: [])
    return link_traces(empty, drop_duplicates(empty, SPANS, parsed["spans"]))[1].sort(SPAN_ORDER)


def rejects(parsed, *columns):
    return parsed["rejects"].select(columns).rows()


def turns_of(spans):
    chat = spans.filter(pl.col("type") != "other").sort(SPAN_ORDER)
    return build_transcript([chat.to_dicts()])[0]


def dialogue(spans):
    return [(turn.role, turn.text) for turn in turns_of(spans)]
