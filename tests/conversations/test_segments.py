from datetime import timedelta

import polars as pl
from deltalake import DeltaTable

from tests.support import START, agent, tool, trace, user
from tracelake.conversations.sessionize import queue_missing_segments, sessionize
from tracelake.lake import Window
from tracelake.observe import observing
from tracelake.observe.local.observer import LocalObserver
from tracelake.observe.observing import observe
from tracelake.observe.requeue import queue_for_reobserving, queue_missing_observations
from tracelake.query.status import lake_status

HALF_HOUR = 1800
DAY = 86_400


def chat(session="c1", at=0, **fields):
    return [
        user("I would like a refund for my broken lamp.", session, at, **fields),
        agent("Let me look into that refund for you.", session, at + 10, **fields),
    ]


def timeout(session="c1", at=5, **fields):
    return tool("refund_order", {"id": 1}, "Error: timed out", False, session, at, **fields)


def after(seconds):
    return START + timedelta(seconds=seconds)


def test_a_segment_completes_at_exactly_30_quiet_minutes(pipeline):
    pipeline.drop([*chat(), trace("feedback", at=900, feedback={"name": "thumbs_up"})])
    pipeline.observe(now=after(10 + HALF_HOUR - 1))
    assert pipeline.table("conversations")["status"].to_list() == ["open"]
    assert pipeline.table("observations").is_empty()
    assert pipeline.observe(now=after(10 + HALF_HOUR)).analysed == 1
    assert pipeline.table("conversations")["status"].to_list() == ["analysed"]


def test_a_gap_of_30_minutes_starts_a_segment_that_belongs_to_its_first_day(pipeline):
    midnight = 12 * 3600
    times = [0, HALF_HOUR - 1, 2 * HALF_HOUR - 1, midnight - 60, midnight + 60]
    pipeline.drop([user("hello", at=at) for at in times])
    pipeline.observe()
    segments = pipeline.table("segments").sort("segment")
    assert segments["span_count"].to_list() == [2, 1, 2]
    assert set(segments["day"]) == {START.date()}
    assert pipeline.table("conversations").select("segment_count", "span_count", "input_tokens").rows() == [
        (3, 5, None)
    ]


def test_a_resumed_conversation_leaves_its_earlier_observations_alone(pipeline):
    pipeline.drop([*chat(), timeout()])
    pipeline.observe()
    earlier = pipeline.table("observations").sort("observation_id")
    pipeline.drop([user("How do I change my delivery address?", at=2 * DAY)])
    report = pipeline.observe()
    observations = pipeline.table("observations")
    assert (report.analysed, report.superseded) == (1, 0)
    assert observations.filter(segment=0).sort("observation_id").equals(earlier)
    assert "environment_issue" not in observations.filter(segment=1)["lens"]


def test_a_tool_error_three_days_late_redoes_only_its_conversation(pipeline):
    pipeline.drop([*chat("late"), *chat("late", at=DAY), *chat("other")])
    pipeline.observe(now=after(2 * DAY))
    before = pipeline.table("observations")
    pipeline.drop([timeout("late")])
    assert pipeline.observe(now=after(3 * DAY)).analysed == 2
    now = pipeline.table("observations")
    assert now.filter(lens="environment_issue")["conversation_id"].to_list() == ["late"]
    assert set(before.filter(conversation_id="other")["observation_id"]) <= set(now["observation_id"])
    superseded = set(pipeline.table("superseded_observations")["observation_id"])
    assert superseded == set(before["observation_id"]) - set(now["observation_id"])


def test_a_late_trace_can_join_two_segments(pipeline):
    pipeline.drop([*chat(), user("How do I change my delivery address?", at=3000)])
    pipeline.observe()
    second = set(pipeline.table("observations").filter(segment=1)["observation_id"])
    pipeline.drop([agent("Still checking.", at=1500)])
    pipeline.observe()
    assert pipeline.table("segments")["span_count"].to_list() == [4]
    assert set(pipeline.table("observations")["segment"]) == {0}
    assert second and second <= set(pipeline.table("superseded_observations")["observation_id"])


def test_a_segment_that_reopens_has_no_observations_until_it_is_quiet_again(pipeline):
    pipeline.drop(chat())
    pipeline.observe(now=after(2000))
    pipeline.drop([user("Any news?", at=1700)])
    pipeline.observe(now=after(2100))
    assert pipeline.table("observations").is_empty()
    assert pipeline.table("conversations").select("status", "title").rows() == [("open", None)]


def test_one_id_in_two_projects_is_two_conversations(pipeline):
    pipeline.drop([*chat(metadata={"project": "a"}), *chat(metadata={"project": "b"})])
    pipeline.observe()
    assert sorted(pipeline.table("conversations")["project"]) == ["a", "b"]
    assert pipeline.table("observations")["observation_id"].is_unique().all()


def test_an_observation_takes_the_commit_of_its_evidence(pipeline):
    old, new = ({"recipe_git_commit_sha": sha} for sha in ("old", "new"))
    pipeline.drop([timeout(at=-5, metadata=old), *chat(metadata=new)])
    pipeline.observe()
    commits = dict(pipeline.table("observations").select("lens", "recipe_git_commit_sha").rows())
    assert (commits["environment_issue"], commits["user_intent"]) == ("old", "new")
    assert pipeline.table("conversations")["commit_count"].item() == 2


def backfill(pipeline):
    day = Window(START - timedelta(hours=12), START + timedelta(hours=12))
    stages = (
        lambda run: queue_missing_segments(run, day),
        sessionize,
        lambda run: queue_missing_observations(run, day),
    )
    return pipeline.do(*stages, observe)


def test_a_backfill_restores_a_days_missing_rows(pipeline):
    pipeline.drop([*chat("a"), *chat("a", at=DAY), *chat("b"), *chat("next day", at=DAY)])
    pipeline.observe()
    whole = pipeline.results()
    for lost in (["observations"], ["observations", "segments", "conversations"]):
        for name in lost:
            DeltaTable(pipeline.lake / name).delete("day = '2026-06-01'")
        assert backfill(pipeline).analysed == 2
        assert pipeline.results() == whole
    assert backfill(pipeline).analysed == 0


def test_a_new_observer_changes_nothing_until_asked(pipeline, monkeypatch):
    class Renamed(LocalObserver):
        def observe(self, segments):
            return [type(answer)("other-1", answer.findings) for answer in super().observe(segments)]

    pipeline.drop([*chat("asked"), *chat("not asked", at=DAY)])
    pipeline.observe()
    monkeypatch.setattr(observing, "choose_observer", lambda *_: Renamed())
    assert pipeline.observe().analysed == 0
    pipeline.do(lambda run: queue_for_reobserving(run, Window(START, after(DAY))), observe)
    observations = pipeline.table("observations")
    renewed = observations.filter(observer="other-1")
    assert set(renewed["conversation_id"]) == {"asked"}
    assert set(pipeline.table("superseded_observations")["superseded_by"]) == set(renewed["observation_id"])
    assert (
        observations.filter(pl.col("observer") != "other-1")["conversation_id"].unique().item() == "not asked"
    )


def test_a_poisonous_conversation_is_set_aside_and_the_rest_goes_on(pipeline, monkeypatch):
    class Allergic(LocalObserver):
        def observe(self, segments):
            if any(segment.row["conversation_id"] == "poison" for segment in segments):
                raise ValueError("quoting private text")
            return super().observe(segments)

    pipeline.drop([t for session in ("a", "b", "poison", "c") for t in chat(session)])
    with monkeypatch.context() as patch:
        patch.setattr(observing, "choose_observer", lambda *_: Allergic())
        report = pipeline.observe()
    assert (report.analysed, report.failed) == (3, 1)
    run = pipeline.context()
    status = lake_status(run.lake, run.settings.feed, run.now)
    assert "poison" in status.problems[0] and "private" not in str(status)
    assert backfill(pipeline).analysed == 1
