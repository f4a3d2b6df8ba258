from dataclasses import replace

import pytest

from tests import fake_provider
from tests.fake_provider import HttpError
from tests.support import START, agent, trace, user
from tracelake.conversations.sessionize import sessionize
from tracelake.ingest.landing import land
from tracelake.lake import ALL_TIME, Window
from tracelake.observe.judges import JudgeReport, judge, queue_unjudged
from tracelake.observe.observing import observe
from tracelake.run import Shard

provider = fake_provider.provider
POLITE = {"name": "polite", "question": "Was the agent polite?"}
HELPFUL = {"name": "helpful", "question": "Did the agent help?"}


def chat(session, reply="Gladly.", at=0, **fields):
    return [user("Help me.", session, at, **fields), agent(reply, session, at + 1, **fields)]


def verdict(request):
    return {"reasoning": "It says so.", "turn": 2, "result": "fail" if "Go away" in request.text else "pass"}


@pytest.fixture
def tick(pipeline, provider):
    provider.respond = verdict
    pipeline.settings |= {"llm": provider.settings(retries=0), "judges": [POLITE]}
    return lambda: pipeline.do(land, sessionize, observe, judge)


def results(pipeline):
    return sorted(pipeline.table("judgements").select("conversation_id", "judge_id", "result").rows())


def test_verdicts_land_with_reasoning_and_a_second_run_writes_nothing(pipeline, provider, tick):
    pipeline.drop([*chat("kind", metadata={"recipe_git_commit_sha": "abc"}), *chat("rude", "Go away.")])
    assert tick() == JudgeReport(verdicts=2)
    assert results(pipeline) == [("kind", "polite", "pass"), ("rude", "polite", "fail")]
    row = pipeline.table("judgements").filter(conversation_id="kind").row(0, named=True)
    assert (row["reasoning"], row["recipe_git_commit_sha"], row["timestamp"]) == ("It says so.", "abc", START)
    assert row["span_id"] == pipeline.table("spans").filter(text="Gladly.")["span_id"].item()
    assert POLITE["question"] in provider.requests[0].body["messages"][0]["content"]
    before = pipeline.context().lake.published().number
    assert tick() == JudgeReport()
    assert (pipeline.context().lake.published().number, len(provider.requests)) == (before, 2)


def test_a_judge_sees_only_its_scope(pipeline, tick):
    pipeline.settings["judges"] = [POLITE | {"project": "shop"}, HELPFUL | {"environment": "staging"}]
    pipeline.drop([*chat("a", metadata={"project": "shop"}), *chat("b")])
    tick()
    assert results(pipeline) == [("a", "polite", "pass")]
    assert pipeline.table("judge_queue").is_empty()


def test_a_higher_sample_rate_adds_to_the_same_sample(pipeline, provider, tick):
    pipeline.settings["judges"] = [POLITE | {"sample_rate": 0.2}]
    pipeline.drop([span for i in range(100) for span in chat(f"c{i}")])
    assert 10 <= tick().verdicts <= 30
    assert queue_unjudged(pipeline.context(), ALL_TIME) == 0
    pipeline.settings["judges"] = [POLITE | {"sample_rate": 0.5}]
    assert queue_unjudged(pipeline.context(), ALL_TIME) == tick().verdicts
    assert 38 <= len(results(pipeline)) == len(provider.requests) <= 62


def test_a_failed_call_stays_queued_with_a_reason_and_only_it_is_repeated(pipeline, provider, tick):
    pipeline.settings["judges"] = [POLITE, HELPFUL]
    provider.respond = lambda request: HttpError(429) if "polite" in str(request.body) else verdict(request)
    pipeline.drop(chat("a"))
    assert tick() == JudgeReport(verdicts=1, pending=1)
    assert "429" in pipeline.table("judge_queue")["reason"].item()
    provider.respond = verdict
    assert tick() == JudgeReport(verdicts=1)
    assert (len(results(pipeline)), len(provider.requests)) == (2, 3)
    assert pipeline.table("judge_queue").is_empty()


@pytest.mark.parametrize("late_at", [5, -5])
def test_a_late_trace_replaces_the_verdict_and_spares_landed_ones(pipeline, tick, late_at):
    pipeline.drop([*chat("a"), trace("judgement", "a", judgeId="theirs", result="pass")])
    tick()
    pipeline.drop([agent("Go away.", "a", late_at)])
    tick()
    assert results(pipeline) == [("a", "polite", "fail"), ("a", "theirs", "pass")]


def test_a_later_segment_gets_its_own_verdict_with_the_earlier_as_background(pipeline, provider, tick):
    pipeline.drop(chat("a"))
    tick()
    pipeline.drop(chat("a", "Go away.", at=3 * 86_400))
    tick()
    assert results(pipeline) == [("a", "polite", "fail"), ("a", "polite", "pass")]
    assert provider.requests[1].data["earlier_turns"][1]["text"] == "Gladly."


def test_a_changed_question_judges_the_past_only_when_asked(pipeline, tick):
    pipeline.drop([*chat("old", at=-86_400), *chat("new")])
    tick()
    pipeline.settings["judges"] = [POLITE | {"question": "Was the agent very polite?"}]
    assert tick() == JudgeReport()
    assert queue_unjudged(pipeline.context(), Window(START)) == 1
    assert tick() == JudgeReport(verdicts=1)
    hashes = pipeline.table("judgements").group_by("conversation_id").n_unique()
    assert dict(hashes.select("conversation_id", "definition_hash").rows()) == {"old": 1, "new": 2}


def test_a_verdict_on_a_segment_that_changed_meanwhile_is_dropped(pipeline, provider, tick):
    def change_then_answer(request):
        provider.respond = verdict
        pipeline.drop([agent("Go away.", "a", 5)])
        pipeline.observe()
        return verdict(request)

    provider.respond = change_then_answer
    pipeline.drop(chat("a"))
    assert tick().verdicts == 0
    tick()
    assert results(pipeline) == [("a", "polite", "fail")]


def test_shards_split_the_queue_and_share_the_budget(pipeline, provider, tick):
    pipeline.settings["llm"] = provider.settings(max_calls_per_day=10)
    pipeline.drop([span for i in range(12) for span in chat(f"c{i}")])
    pipeline.observe()
    reports = [judge(replace(pipeline.context(), shard=Shard(index, 2))) for index in range(2)]
    assert all(report.verdicts for report in reports)
    assert sum(report.verdicts for report in reports) == len(provider.requests) == 10
    assert pipeline.table("judge_queue")["reason"].str.contains("budget").to_list() == [True, True]
