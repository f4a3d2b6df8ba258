"""Rules that hold for the local observer whatever the conversation."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier

from tests.support import agent, error, tool, trace, user
from tracelake.observe.findings import LENSES
from tracelake.observe.local import shipped
from tracelake.observe.local.observer import LocalObserver
from tracelake.observe.local.predictors import OutcomeModel
from training.chats import composed_chats, parse_chat, written_chats
from training.fitting import export_trees


def test_one_conversation_can_fill_all_five_lenses(pipeline):
    pipeline.drop(
        [
            user("Please refund order 7731.", at=0),
            error("Rate limit exceeded: 429 Too Many Requests", at=1),
            error("Provider returned 500 Internal Server Error", at=2),
            tool("refund_order", {"order": "7731"}, "Timeout", success=False, at=3),
            agent("Your refund has been issued.", at=4),
            user("No it hasn't. This is ridiculous, you are useless.", at=5),
        ]
    )
    pipeline.observe()
    observations = pipeline.table("observations")
    assert set(observations["lens"]) == set(LENSES)
    assert {"tool_call_failed", "provider_api_error", "rate_limit_error"} <= set(observations["label"])


def test_traces_without_text_invent_nothing(pipeline):
    usage = {"provider": "openai", "model": "gpt-4o", "inputTokens": 30, "outputTokens": 5, "latencyMs": 80}
    pipeline.drop(
        [
            trace("user_message", at=0),
            trace("llm_call", at=1, llm=usage),
            *(trace("tool_call", at=2 + at, tool={"name": "get_order", "latencyMs": 9}) for at in range(4)),
            trace("agent_response", at=9, response={"latencyMs": 90}),
        ]
    )
    report = pipeline.observe()
    assert (report.analysed, report.observations) == (1, 0)
    assert pipeline.table("conversations")["input_tokens"].to_list() == [30]


def test_the_only_error_in_the_middle_of_two_megabytes_is_found(pipeline):
    traces = [user("Audit every order.", at=0)]
    for at in range(1, 1_000):
        result = "Error: connection refused" if at == 500 else "row " * 500
        traces += [
            tool("get_order", {"id": at}, result, at=at),
            agent(f"Order {at} is fine. " * 9, at=at + 0.5),
        ]
    assert pipeline.drop(traces).stat().st_size > 2_000_000
    pipeline.observe()
    issues = pipeline.table("observations").filter(lens="environment_issue")
    assert issues.select("topic", "trace_id").rows() == [
        ("`get_order` could not connect", traces[999]["traceId"])
    ]


def test_a_later_segment_restates_nothing(pipeline):
    pipeline.drop(
        [
            user("Please refund my kettle, this is ridiculous!", at=0),
            tool("refund_order", {}, "Timeout", success=False, at=1),
            tool("refund_order", {}, {"ok": True}, at=2),
            user("Hello again.", at=7_200),
            agent("Hello! Your refund has been issued.", at=7_201),
            user("How do I change my password?", at=7_202),
            agent("Open Settings and choose Security.", at=7_203),
        ]
    )
    pipeline.observe()
    later = pipeline.table("observations").filter(segment=1).sort("lens")
    assert later["lens"].to_list() == ["task_resolution", "user_intent"]
    assert later["topic"][1] == "How do I change my password?"


def test_no_result_depends_on_its_batch_mates():
    segments = [chat.segments[0] for chat in written_chats() + composed_chats(60)]
    random.Random(0).shuffle(segments)
    observer = LocalObserver()
    assert observer.observe(segments) == [observer.observe([segment])[0] for segment in segments]


def test_the_version_changes_with_the_weights(monkeypatch, tmp_path):
    monkeypatch.setattr(shipped, "_FOLDER", tmp_path)
    digests = set()
    for content in (b"one", b"two"):
        (tmp_path / "outcome.npz").write_bytes(content)
        digests.add(shipped.weights_digest.__wrapped__())
    monkeypatch.undo()
    assert len(digests) == 2
    assert LocalObserver().version.endswith(shipped.weights_digest())


def test_exported_trees_predict_as_scikit_learn_does():
    rows = np.random.default_rng(0).normal(size=(300, 3))
    model = HistGradientBoostingClassifier(max_iter=10).fit(rows, rows[:, 0] * rows[:, 1] > 0)
    exported = OutcomeModel({"signals": shipped.pack_terms(["a", "b", "c"]), **export_trees(model)})
    chances = [exported.chance(dict(zip("abc", row, strict=True))) for row in rows]
    assert chances == pytest.approx(model.predict_proba(rows)[:, 1])


_PIECES = st.sampled_from(
    ["Thanks!", "I want to", "refund", "12", "$", "```", "{", '{"error": []}', '{"status": null}', "[]",
     "Error:", "Your refund has been issued.", "my name is", "?", "\n", "\ue000", "天気", "useless", "'"]
)  # fmt: skip
_TEXT = st.lists(_PIECES | st.text(max_size=5), max_size=4).map(" ".join)
_TURNS = st.lists(
    st.tuples(
        st.sampled_from(["U: ", "U: ", "A: ", "A: ", "E: ", "T: refund_order {} -> ", "F: bash [1] -> "]),
        _TEXT,
        st.none() | st.tuples(_TEXT),
    ),
    max_size=7,
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(_TURNS)
def test_any_transcript_gives_well_formed_findings(turns):
    segment = parse_chat([start + text for start, text, _ in turns])
    segment = replace(
        segment, turns=[replace(t, documents=own[2]) for t, own in zip(segment.turns, turns, strict=True)]
    )
    (analysis,) = LocalObserver().observe([segment])
    for finding in analysis.findings:
        assert finding.evidence
        assert set(finding.evidence) <= {turn.span_id for turn in segment.turns}
        assert 0 < finding.confidence < 1
        assert "\n" not in finding.summary
        assert (finding.resolution is not None) == (finding.lens == "task_resolution")
        assert (finding.sentiment is not None) == (finding.lens == "user_sentiment")
