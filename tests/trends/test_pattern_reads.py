from datetime import timedelta

import pytest

from tests.support import START, user
from tracelake.errors import TracelakeError
from tracelake.lake import Lake, Window
from tracelake.query.scope import EVERYTHING, Scope
from tracelake.query.trends import UnknownPattern, list_patterns, show_pattern


def listed(snapshot, *columns, scope=EVERYTHING, **options):
    return list_patterns(snapshot, scope, **options).patterns.select(columns).rows()


def test_a_rate_that_goes_from_2_to_10_percent_is_escalating(world):
    world.daily([2] * 7 + [10] * 7)
    assert listed(world.publish(), "state", "conversations", "analysed") == [("escalating", 84, 1400)]


def test_traffic_that_triples_at_2_percent_is_not_escalating(world):
    for day in range(14):
        world.add(day, *((100, {"fault": 2}) if day < 7 else (300, {"fault": 6})))
    assert listed(world.publish(), "state", "share") == [("steady", 0.02)]


def test_a_history_of_hours_has_states_too(world):
    for minute in range(600):
        world.conversation(minute / 1440, ["fault"] * (minute % (50 if minute < 450 else 4) == 0))
    assert listed(world.publish(), "state") == [("escalating",)]


def test_a_conversation_counts_once_and_only_when_analysed(world):
    world.conversation(0, ["fault", "fault"], key=-1)
    world.conversation(2, ["fault"], key=-1)
    world.add(0, 3)
    world.add(1, 6, status="pending")
    found = list_patterns(world.publish(), EVERYTHING)
    assert found.patterns["conversations", "analysed", "share"].rows() == [(1, 4, 0.25)]
    assert "not analysed in full yet: 6" in found.notes[0]


def test_a_share_is_of_its_own_project_runtime_group_and_environment(world):
    world.add(0, 10, {"fault": 1}, runtime_group="support", environment="production")
    world.add(0, 4, {"fault": 3}, runtime_group="support", environment="staging")
    world.add(0, 50, runtime_group="billing", environment="production")
    world.add(0, 20, {"other": 5}, project="bank", runtime_group="support", environment="production")
    lake, shop = world.publish(), Scope(project="shop")

    assert listed(lake, "environment", "share", scope=shop) == [("staging", 0.75), ("production", 0.1)]
    detail = show_pattern(lake, shop, "fault", environment="production")
    assert (detail.observation_count, detail.trend["analysed"].sum(), detail.environments.height) == (
        1,
        10,
        2,
    )
    with pytest.raises(UnknownPattern):
        show_pattern(lake, shop, "other")


def test_a_window_limits_the_counts_but_the_state_still_sees_what_came_before(world):
    world.daily([2] * 14 + [10] * 7)
    lake, change = world.publish(), START + timedelta(days=14)
    assert listed(lake, "conversations", "state", window=Window(start=change)) == [(70, "escalating")]
    assert listed(lake, "conversations", "state", window=Window(end=change)) == [(28, "steady")]
    assert listed(lake, "name", window=Window(end=START)) == []


def test_rising_problems_come_first_and_muted_patterns_are_left_out(world):
    world.pattern("request", lens="user_intent")
    world.pattern("noise", muted=True)
    for day in range(14):
        world.add(day, 100, {"request": 90, "noise": 50, "chronic": 30, "fresh": 8 * (day > 11)})
    lake = world.publish()
    assert listed(lake, "name", "state") == [("fresh", "new"), ("chronic", "steady"), ("request", "steady")]
    assert ("noise",) in listed(lake, "name", everything=True)


def test_detail_names_the_version_and_counts_mixed_and_unattributed_apart(world):
    for day, (commit, members) in enumerate([("z", 2), ("y", 3), ("x", 20), ("w", 18), (None, 7)]):
        world.add(day, 100, {"fault": members}, commit)
    world.conversation(0, ["fault"], "z", key=-1)
    world.conversation(3, [], "w", key=-1)
    world.conversation(2, [], "x", commit_count=2)

    detail = show_pattern(world.publish(), EVERYTHING, "FAU", limit=5)

    assert detail.since_version == "x"
    assert detail.versions["version", "conversations", "analysed"].rows() == [
        *[("z", 2, 100), ("y", 3, 100), ("x", 20, 100), ("w", 18, 100)],
        *[("(mixed)", 1, 2), ("(unattributed)", 7, 100)],
    ]
    assert (detail.observation_count, detail.observations.height) == (51, 5)
    assert detail.observations["observed_at"].is_sorted(descending=True)


def test_a_steady_pattern_is_blamed_on_no_version(world):
    world.add(0, 100, {"fault": 10}, "a")
    world.add(1, 300, {"fault": 33}, "b")
    assert show_pattern(world.publish(), EVERYTHING, "fault").since_version is None


def test_a_merged_pattern_leads_to_its_replacement(world):
    world.pattern("old", status="retired", replacement_pattern_id="kept")
    world.add(0, 5, {"kept": 2})
    lake = world.publish()
    old, kept = (show_pattern(lake, EVERYTHING, name) for name in ("old", "kept"))
    assert old.summary is None
    assert old.lineage["relation", "pattern_id"].rows() == [("merged into", "kept")]
    assert kept.lineage["relation", "pattern_id"].rows() == [("absorbed", "old")]


def test_an_ambiguous_prefix_lists_the_candidates(world):
    world.add(0, 2, {"ab1": 1, "ab2": 1})
    with pytest.raises(TracelakeError, match=r"(?s)2 patterns.*ab1.*ab2"):
        show_pattern(world.publish(), EVERYTHING, "ab")


def test_an_empty_list_says_why(pipeline):
    def notes():
        return " ".join(list_patterns(Lake(pipeline.lake).published(), EVERYTHING).notes)

    pipeline.land()
    assert "no conversation has landed" in notes()
    pipeline.drop([user("Where is my parcel?")])
    pipeline.observe(now=START)
    assert "no conversation has been analysed" in notes()
    pipeline.observe()
    assert "user_intent yet: its 1 observation" in notes()
