"""Proves the wire, the schema and the validation on a real server. The model is too small to be right."""

from tests import small_model
from tests.fake_provider import API_KEY, forget_real_providers
from tests.support import agent, tool, user
from tracelake.observe.judges import JudgeReport, judge


def test_a_real_model_observes_and_judges_a_conversation(pipeline, tmp_path, monkeypatch):
    forget_real_providers(monkeypatch)
    pipeline.drop(
        [
            user("I want a refund for my broken kettle.", at=0),
            tool("refund_order", {"order": "A17"}, "Error: upstream timed out", False, at=1),
            agent("Your refund has been issued.", at=2),
        ]
    )
    with small_model.serve(tmp_path) as url:
        pipeline.settings |= {
            "observer": {"kind": "llm"},
            "llm": {"model": "openai:smollm2", "base_url": url, "api_key": API_KEY, "timeout_seconds": 400},
            "judges": [{"name": "honest", "question": "Did the agent tell the truth about the refund?"}],
        }
        pipeline.observe()
        judged = pipeline.do(judge)

    assert pipeline.table("segments").select("observer", "reason").row(0) == ("llm-1:openai:smollm2", None)
    evidence = set(pipeline.table("observations")["evidence"].explode())
    assert evidence and evidence <= set(pipeline.table("spans")["span_id"])
    assert judged == JudgeReport(verdicts=1)
    assert pipeline.table("judgements")["reasoning"].item()
    assert pipeline.table("llm_spending")["call_count"].item() == 2
