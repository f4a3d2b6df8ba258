import polars as pl
import pytest

import tracelake
from tests.query.world import BANK, SHARED_ID, SHOP
from tests.support import START, trace
from tracelake.lake.housekeeping import compact
from tracelake.query.conversations import ConversationFilters, list_conversations
from tracelake.query.errors import InvalidRequest, NotFound
from tracelake.query.events import EventFilters, list_events
from tracelake.query.paging import Cursor


@pytest.fixture
def lake(world):
    return tracelake.open(world.lake)


def all_pages(reader, listing, limit, between=lambda: None):
    pages = [reader.read(listing.page, limit)]
    while pages[-1].next:
        between()
        cursor = Cursor.parse(str(pages[-1].next))
        pages.append(reader.at(cursor.as_of).read(listing.page, limit, cursor))
    rows = pl.concat(page.rows for page in pages)
    assert {page.total_count for page in pages} == {rows.height}
    return rows


@pytest.mark.parametrize("direction", ["asc", "desc"])
@pytest.mark.parametrize(
    ("family", "sort"),
    [
        ("observation", "observed_at"),
        ("judgement", "timestamp"),
        ("pattern", "created_at"),
        ("pattern", "last_detected_at"),
    ],
)
def test_pages_of_events_add_up_to_the_sorted_whole(lake, family, sort, direction):
    listing = list_events(EventFilters(event_name=family, sort=sort, direction=direction))
    whole = lake.read(listing.read)
    assert whole[sort if family == "pattern" else "timestamp"].is_sorted(
        descending=direction == "desc", nulls_last=True
    )
    assert all_pages(lake, listing, whole.height // 5).equals(whole)


@pytest.mark.parametrize(
    ("sort", "column"),
    [
        ("created", "started_at"),
        ("duration", "duration_ms"),
        ("turns", "turn_count"),
        ("tokens", "total_tokens"),
        ("cost", "cost_usd"),
    ],
)
def test_pages_of_conversations_add_up_to_the_sorted_whole(lake, sort, column):
    whole = lake.conversations(sort=sort)
    assert whole[column].is_sorted(descending=True, nulls_last=True)
    assert all_pages(lake, list_conversations(ConversationFilters(sort=sort)), 9).equals(whole)


def test_pages_of_one_pattern_add_up(lake, world):
    pattern_id, size = world.table("pattern_assignments")["pattern_id"].value_counts(sort=True).row(0)
    rows = all_pages(lake, list_events(EventFilters(event_name="observation", pattern_id=pattern_id)), 2)
    assert rows["id"].n_unique() == size > 2
    assert set(rows["pattern_id"]) == {pattern_id}


def test_a_cursor_neither_skips_nor_repeats_while_the_pipeline_writes(pipeline):
    def give_feedback(name):
        pipeline.drop([trace("feedback", at=n // 3, feedback={"name": name, "value": n}) for n in range(10)])
        pipeline.land()
        pipeline.do(lambda run: compact(run.lake))

    give_feedback("before")
    listing = list_events(EventFilters(event_name="feedback"))
    rows = all_pages(tracelake.open(pipeline.lake), listing, 4, between=lambda: give_feedback("meanwhile"))
    assert sorted(rows.select("name", "value").rows()) == [("before", n) for n in range(10)]


def test_a_cursor_is_refused_by_another_list_or_scope(lake, world):
    listing = list_events(EventFilters(event_name="feedback"))
    cursor = lake.read(listing.page, 1).next
    with pytest.raises(InvalidRequest, match="another list"):
        lake.read(list_events(EventFilters(event_name="judgement")).page, 1, cursor)
    with pytest.raises(InvalidRequest, match="another list"):
        tracelake.open(world.lake, **BANK).read(listing.page, 1, cursor)


@pytest.mark.parametrize(
    ("filters", "condition"),
    [
        (
            {"lens": "user_intent", "label": "slow"},
            (pl.col("lens") == "user_intent") & (pl.col("label") == "slow"),
        ),
        ({"severities": ["low", "high"]}, pl.col("severity") != "medium"),
        ({"conversation_ids": ["shop-1", SHARED_ID]}, pl.col("conversation_id").is_in(["shop-1", SHARED_ID])),
        ({"runtime_group_unattributed": True}, pl.col("runtime_group").is_null()),
        ({"environment": "Staging"}, pl.col("environment") == "Staging"),
        ({"owner_key": "user:shop-ann"}, pl.col("user_id") == "shop-ann"),
        (
            {"lookback": "1d", "end": "2026-06-03T12:00:00Z"},
            (pl.col("observed_at") - START).dt.total_hours().is_between(24, 48),
        ),
    ],
)
def test_observation_filters(lake, world, filters, condition):
    expected = world.table("observations").filter(condition)["observation_id"]
    assert sorted(lake.observations(**filters)["id"]) == sorted(expected) != []


def test_a_pattern_or_judge_filter_applies_to_its_own_family_alone(lake, world):
    assert (
        lake.events("pattern", status="retired").height
        == world.table("patterns").filter(status="retired").height
    )
    assert set(lake.events("judgement", judge_id="shop-polite")["project"]) == {"shop"}
    with pytest.raises(InvalidRequest, match=r"status: .* not apply to introspection\.observation"):
        lake.observations(status="active")
    with pytest.raises(InvalidRequest, match=r"introspection\.feedback sorts by timestamp"):
        lake.events("feedback", sort="created_at")


def test_superseded_observations_are_hidden_and_named_by_their_successors(lake, world):
    successor_of = dict(
        world.table("superseded_observations").select("observation_id", "superseded_by").rows()
    )
    current = lake.observations()
    assert dict(current.select("replaces_observation_id", "id").drop_nulls().rows()) == successor_of
    assert set(lake.observations(include_superseded=True)["id"]) - set(current["id"]) == set(successor_of)
    assert lake.event(min(successor_of))["payload"]["pattern_id"] is None


def test_an_event_of_another_project_is_not_found(lake, world):
    event_id = lake.events("judgement", judge_id="shop-polite")["id"][0]
    assert tracelake.open(world.lake, **SHOP).event(event_id)["payload"]["kind"] == "verdict"
    with pytest.raises(NotFound):
        tracelake.open(world.lake, **BANK).event(event_id)


def test_protocol_ids_differ_between_projects_and_keep_a_uuid(pipeline):
    uuid = "0198f2b0-33c9-70d5-8a41-6f2e9c1d4a58"
    shared = {"runtime_group": "support", "experiment": uuid}
    pipeline.drop(
        [trace("feedback", metadata=scope | shared, feedback={"name": "up"}) for scope in (SHOP, BANK)]
    )
    pipeline.land()
    events = tracelake.open(pipeline.lake).events("feedback")
    assert events["runtime_group_id"].n_unique() == 2
    assert set(events["experiment_id"]) == {uuid}
