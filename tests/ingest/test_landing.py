import json
import os
from datetime import timedelta

import pytest

from tests.support import START, Pipeline, trace, user
from tracelake.errors import TracelakeError
from tracelake.ingest import batches, landing
from tracelake.ingest.retry import retry_rejects
from tracelake.lake.tables.inbox import REJECTS


def lines(traces):
    return [json.dumps(t).encode() + b"\n" for t in traces]


def messages(count, session="c1"):
    return [user(f"message {i}", session, at=i) for i in range(count)]


def test_three_broken_lines_in_100_are_set_aside(pipeline):
    content = lines(messages(100))
    content[4], content[49], content[98] = (
        b'{"traceId": \n',
        b"not json\n",
        b'{"traceId":"x","type":"error"}\n',
    )
    path = pipeline.drop(b"".join(content))
    report = pipeline.land()
    assert (report.spans, report.rejected) == (97, 3)
    rejects = pipeline.table("rejects").sort("line")
    assert rejects["line"].to_list() == [5, 50, 99]
    assert set(rejects["file"]) == {str(path)}
    assert rejects["raw"][1] == "not json"
    assert "sessionId" in rejects["reason"][2]


def test_the_same_traces_in_two_files_land_once(pipeline):
    six = messages(6)
    pipeline.drop(six)
    pipeline.drop(six)
    first = pipeline.land()
    pipeline.drop([dict(reversed(t.items())) for t in six])
    second = pipeline.land()
    assert (first.spans, first.duplicates, second.spans, second.duplicates) == (6, 6, 0, 6)
    assert pipeline.table("spans").height == 6


def test_one_trace_id_on_different_content_is_two_spans(pipeline):
    pipeline.drop([user("one", traceId="same"), user("two", traceId="same")])
    assert pipeline.land().spans == 2


def test_a_file_that_is_replaced_and_then_emptied_loses_nothing(pipeline):
    for content in (messages(3, "old"), messages(2, "new"), b""):
        pipeline.drop(content, "traces.jsonl")
        pipeline.land()
    assert pipeline.table("spans")["conversation_id"].sort().to_list() == ["new"] * 2 + ["old"] * 3


def test_a_half_written_line_lands_once_its_file_has_grown(pipeline):
    content = b"not json\n" + b"".join(lines(messages(3)))
    pipeline.drop(content[:-20], "live.jsonl")
    pipeline.land()
    assert (pipeline.table("spans").height, pipeline.table("rejects").height) == (2, 2)
    pipeline.drop(content, "live.jsonl")
    pipeline.land()
    assert pipeline.table("spans").height == 3
    assert pipeline.table("rejects")["raw"].to_list() == ["not json"]


def test_a_lone_surrogate_lands_and_is_observed(pipeline):
    pipeline.drop([user("Please cancel my order \ud83d")])
    pipeline.observe()
    assert pipeline.table("spans")["text"][0].startswith("Please cancel my order")
    assert "user_intent" in pipeline.table("observations")["lens"]


def test_a_trace_without_a_time_keeps_its_first_file_time(pipeline):
    untimed = [user("first", at=None), user("second", at=None)]
    os.utime(pipeline.drop(untimed, "a.jsonl"), (START.timestamp(),) * 2)
    assert pipeline.land().untimed == 2
    later = START + timedelta(days=3)
    os.utime(pipeline.drop([*untimed, user("third", at=None)], "a.jsonl"), (later.timestamp(),) * 2)
    pipeline.land()
    spans = pipeline.table("spans").sort("source_index")
    assert spans.select("text", "start_time").rows() == [
        ("first", START),
        ("second", START),
        ("third", later),
    ]
    assert spans["time_inferred"].all()


def test_a_second_landing_commits_nothing(pipeline):
    pipeline.drop([*messages(3), trace("feedback", feedback={"name": "thumbs_up"}), {"broken": True}])
    pipeline.land()
    before = pipeline.context().lake.published().number
    assert pipeline.land() == landing.LandingReport()
    assert pipeline.context().lake.published().number == before


def test_a_file_may_have_any_name(pipeline):
    pipeline.drop(messages(2), "50% of día #1 [a]?%20.jsonl")
    assert pipeline.land().spans == 2


def test_a_run_that_is_overtaken_lands_nothing_twice(pipeline, monkeypatch):
    pipeline.drop(messages(5))

    def overtaken(*arguments):
        monkeypatch.undo()
        for batch in batches.read_batches(*arguments):
            pipeline.land()
            yield batch

    monkeypatch.setattr(landing, "read_batches", overtaken)
    assert pipeline.land().spans == 0
    assert pipeline.table("spans").height == 5
    assert pipeline.table("files").select("landed", "duplicates").rows() == [(5, 0)]


def test_an_interrupted_file_resumes_where_it_stopped(pipeline, monkeypatch):
    pipeline.drop([user("x" * 100_000, at=i) for i in range(130)])
    monkeypatch.setattr(batches, "BATCH_BYTES", 1)
    monkeypatch.setattr(batches, "CHUNK_BYTES", 1)

    def one_batch(*arguments):
        yield next(batches.read_batches(*arguments))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(landing, "read_batches", one_batch)
        pipeline.land()
    before = pipeline.table("spans").height
    report = pipeline.land()
    assert 0 < before < 130
    assert (report.spans, report.duplicates) == (130 - before, 0)
    assert pipeline.table("files").select("landed", "complete").rows() == [(130, True)]


def test_odd_file_names_land_and_unfinished_files_wait(pipeline):
    names = ["a b.jsonl", "year=2026/é%20[1].jsonl", "run#1.jsonl", "_export.json", "what?.jsonl"]
    for name in [*names, ".hidden.jsonl", "upload.jsonl.part", "_SUCCESS"]:
        pipeline.drop([user("hello", name)], name)
    pipeline.land()
    assert sorted(pipeline.table("spans")["conversation_id"]) == sorted(names)


def test_a_reject_that_now_parses_lands_even_when_its_file_is_gone(pipeline):
    path = pipeline.drop(b"".join([*lines(messages(1)), b"fixable\n", b"hopeless\n"]))
    pipeline.land()
    path.unlink()
    # As if an older reader had refused a record that this one accepts.
    fixed = pipeline.table("rejects").filter(raw="fixable")
    fixed = fixed.with_columns(fixed["raw"].replace("fixable", json.dumps(user("now fine"))))
    pipeline.context().lake.transact(lambda tx: tx.upsert(REJECTS, fixed))
    report = pipeline.do(retry_rejects)
    assert (report.spans, report.rejected) == (1, 1)
    assert pipeline.table("rejects")["raw"].to_list() == ["hopeless"]
    assert pipeline.table("spans").filter(text="now fine")["source_line"].item() == 2


def test_a_rejected_file_that_is_replaced_clears_its_reject(pipeline):
    pipeline.drop(b"id,label\n1,yes\n", "export")
    assert pipeline.land().rejected == pipeline.do(retry_rejects).rejected == 1
    pipeline.drop(messages(2), "export")
    assert pipeline.land().spans == 2
    assert pipeline.table("rejects").is_empty()


def test_a_lake_inside_the_inbox_is_refused(tmp_path):
    pipeline = Pipeline(tmp_path, lake=str(tmp_path / "inbox" / "lake"))
    with pytest.raises(TracelakeError, match="inside the inbox"):
        pipeline.land()
