from datetime import timedelta

import polars as pl
import pytest

from tests.pipeline.victim import EVERY_STAGE
from tests.support import LATER, START, agent, tool, trace, user
from tracelake.erasure.forget import Subject, forget, preview
from tracelake.errors import TracelakeError
from tracelake.lake import HistoryExpired, Lake
from tracelake.query.scope import Scope

MARKER = "zanzibarite"
PERSON = Subject("user_id", "person-7", Scope())
DAY = 86_400


def files_holding(lake, text):
    def content(path):
        if path.suffix == ".parquet":
            return str(pl.read_parquet(path).to_dicts()).encode()
        return path.read_bytes()

    return [path for path in lake.rglob("*") if path.is_file() and text.encode() in content(path).lower()]


def chat(session, request, user_id, at=0, **fields):
    return [
        user(request, session, at, userId=user_id, **fields),
        tool(
            "find_order",
            {"query": request},
            f"Error: no match for {request}",
            False,
            session,
            at + 5,
            **fields,
        ),
        agent(f"I could not find that. You asked: {request}", session, at + 9, **fields),
    ]


def theirs(at=0):
    request = f"I want a refund for my {MARKER} necklace."
    return [t for i in range(12) for t in chat(f"theirs-{i}", request, "person-7", at + i)]


def others(at=0):
    return [
        t for i in range(12) for t in chat(f"other-{i}", "Where is my parcel?", f"person-{70 + i}", at + i)
    ]


def test_no_file_holds_a_forgotten_persons_words_and_they_never_land_again(pipeline):
    feedback = trace("feedback", "theirs-1", feedback={"name": "thumbs_down", "comments": MARKER})
    broken = {"sessionId": "theirs-2", "response": {"text": MARKER}}
    everything = [*theirs(), *others(), feedback, broken]
    first, copy = pipeline.drop(everything), pipeline.drop(everything[:2])
    pipeline.do(*EVERY_STAGE)
    pipeline.drop([agent("Your refund is issued.", "theirs-0", at=60)], "late.jsonl")
    pipeline.do(*EVERY_STAGE)
    lake = Lake(pipeline.lake)
    before = lake.published().number
    (pipeline.lake / "spans" / "killed.parquet#1").write_text(MARKER)
    assert {"spans", "observations", "patterns", "rejects"} <= {
        path.relative_to(pipeline.lake).parts[0] for path in files_holding(pipeline.lake, MARKER)
    }
    kept = pipeline.table("observations").filter(pl.col("user_id") != "person-7").sort("observation_id")
    embedded = pipeline.table("embeddings").height

    assert preview(lake, PERSON).inbox_files == [str(first), str(copy), str(pipeline.inbox / "late.jsonl")]
    forget(lake, PERSON, LATER)

    assert files_holding(pipeline.lake, MARKER) == files_holding(pipeline.lake, "theirs-") == []
    assert pipeline.table("observations").sort("observation_id").equals(kept)
    assert pipeline.table("embeddings").height == kept["topic"].n_unique() < embedded
    with pytest.raises(HistoryExpired):
        lake.published(before)

    pipeline.drop([*everything, *chat("new", f"My {MARKER} again", "person-7")])
    pipeline.drop([agent(f"About your {MARKER}", "new", at=50)])
    pipeline.do(*EVERY_STAGE)
    assert files_holding(pipeline.lake, MARKER) == []
    assert pipeline.table("conversations").height == 12


def test_an_id_in_two_projects_must_be_narrowed(pipeline):
    pipeline.drop([t for project in "ab" for t in chat("c1", "Hello", "u", metadata={"project": project})])
    pipeline.observe()
    with pytest.raises(TracelakeError, match="default/a, default/b"):
        forget(Lake(pipeline.lake), Subject("conversation_id", "c1", Scope()), LATER)
    forget(Lake(pipeline.lake), Subject("conversation_id", "c1", Scope(project="a")), LATER)
    assert set(pipeline.table("spans")["project"]) == set(pipeline.table("conversations")["project"]) == {"b"}


def test_retention_erases_old_segments_and_keeps_the_rest_of_their_conversation(pipeline):
    everything = [*theirs(), *others(at=20 * DAY), *chat("theirs-0", "Where is it?", "person-7", at=20 * DAY)]
    pipeline.drop(everything)
    now = START + timedelta(days=21)
    pipeline.do(*EVERY_STAGE, now=now)
    pipeline.settings["retention_days"] = 10
    assert pipeline.do(*EVERY_STAGE, now=now).expired_spans == 36
    assert files_holding(pipeline.lake, MARKER) == []
    pipeline.drop(everything)
    pipeline.do(*EVERY_STAGE, now=now)
    conversations = pipeline.table("conversations")
    assert conversations.select("span_count", "status").rows() == [(3, "analysed")] * 13
    assert files_holding(pipeline.lake, MARKER) == []
