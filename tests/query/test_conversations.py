import json

import polars as pl
import pytest

import tracelake
from tests.query.world import SECRET, SHARED_ID, SHOP, llm
from tests.support import agent, tool, user
from tracelake.conversations.sessionize import sessionize
from tracelake.ingest.landing import land
from tracelake.query.errors import Ambiguous, NotFound
from tracelake.query.item_reads import export_conversation, get_item
from tracelake.query.items import ItemFilters


def sessionized(pipeline, traces):
    pipeline.drop(traces)
    pipeline.do(land, sessionize)
    return tracelake.open(pipeline.lake)


def exported(reader, form="json", **filters):
    return json.loads(reader.read(export_conversation, "c1", form, ItemFilters(**filters)))


def said(item):
    messages = item["attributes"]["gen_ai"]["input"]["messages"]
    return [(message["role"], message["parts"][0]["content"]) for message in messages]


@pytest.mark.parametrize(
    ("filters", "condition"),
    [
        ({"model": "large"}, pl.col("models").list.contains("large")),
        ({"status": "Error"}, pl.col("error_count") > 0),
        ({"resolution": "blocked"}, pl.col("resolution") == "blocked"),
        ({"resolution": "pending"}, pl.col("status") == "pending"),
        (
            {"resolution": "unresolved"},
            (pl.col("resolution") == "abandoned")
            | (pl.col("resolution").is_null() & (pl.col("status") == "analysed")),
        ),
        ({"sentiment": "neutral"}, pl.col("sentiment").is_null() & (pl.col("status") == "analysed")),
        ({"metadata": ["plan:it's 100%"]}, pl.col("metadata").str.contains("100%")),
        ({"recipe_git_commit_sha": "aaa111"}, pl.col("recipe_git_commit_sha") == "aaa111"),
    ],
)
def test_conversation_filters(world, filters, condition):
    expected = world.table("conversations").filter(condition)["conversation_key"]
    assert (
        sorted(tracelake.open(world.lake).conversations(**filters)["conversation_key"])
        == sorted(expected)
        != []
    )


def test_finds_conversations_by_trace_and_by_mixed_sentiment(world):
    lake = tracelake.open(world.lake)
    trace_id = world.table("spans").filter(conversation_id="shop-4")["trace_id"][0]
    assert lake.conversations(trace_id=trace_id)["conversation_id"].to_list() == ["shop-4"]
    felt = world.table("observations").drop_nulls("sentiment").group_by("conversation_key")
    mixed = felt.agg(pl.n_unique("sentiment")).filter(sentiment=2)["conversation_key"]
    assert sorted(lake.conversations(sentiment="mixed")["conversation_key"]) == sorted(mixed) != []


def test_an_id_in_two_projects_lists_the_candidates(world):
    with pytest.raises(Ambiguous, match="acme/shop, globex/bank"):
        tracelake.open(world.lake).conversation(SHARED_ID)
    assert SECRET not in str(tracelake.open(world.lake, project="shop").conversation(SHARED_ID).to_dict())
    with pytest.raises(NotFound):
        tracelake.open(world.lake, project="nowhere").conversation(SHARED_ID)


def test_a_replay_puts_each_observation_on_its_evidence(world):
    replay = tracelake.open(world.lake, **SHOP).conversation(SHARED_ID)
    observations = world.table("observations").filter(**SHOP, conversation_id=SHARED_ID)
    placed = replay.turns.explode("observations").drop_nulls("observations").select("span_id", "observations")
    assert (
        sorted(placed.rows())
        == sorted(observations.select(pl.col("evidence").list.first(), "summary").rows())
        != []
    )
    assert (replay.feedback.height, replay.judgements.height) == (1, 1)


def test_items_hold_only_new_messages_and_one_item_holds_them_all(pipeline):
    first = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    second = [*first, {"role": "assistant", "content": "Hello"}, {"role": "human", "content": "Bye"}]
    lake = sessionized(
        pipeline,
        [
            llm("m", inputMessages=first, outputMessage="Hello"),
            llm("m", at=1, inputMessages=second, outputMessage="Bye"),
        ],
    )
    later, earlier = exported(lake)["data"]
    assert said(earlier) == [("system", "Be brief."), ("user", "Hi")]
    assert said(later) == [("user", "Bye")]
    assert len(said(lake.read(get_item, "c1", later["span_id"], []))) == 4


def test_items_can_be_picked_by_operation_or_by_a_pattern(pipeline):
    names = ["search_docs", "search_[web]", "refund"]
    lake = sessionized(
        pipeline, [user("hi"), *(tool(name, {}, "ok", at=n + 1) for n, name in enumerate(names))]
    )

    def found(**filters):
        return [item["name"] for item in exported(lake, **filters)["data"]][::-1]

    assert found(operation_name="execute_tool") == names
    assert found(contains=["gen_ai.tool.name:search_*"]) == names[:2]
    assert found(contains=["gen_ai.tool.name:search_[web]", "gen_ai.tool.name:refund"]) == names[1:]


def test_a_trajectory_has_each_turn_once(pipeline):
    call = llm("m", at=2, inputMessages=[{"role": "user", "content": "Refund me"}], outputMessage="Done")
    lake = sessionized(
        pipeline, [user("Refund me"), tool("refund", "order 7", "no", False, at=1), call, agent("Done", at=3)]
    )
    meta, *turns = exported(lake, "trajectory")
    assert meta["model"] == "m"
    spoken = [(turn["role"], turn["content"]) for turn in turns if turn["role"] != "reasoning"]
    assert spoken == [("user", "Refund me"), ("assistant", None), ("tool", "no"), ("assistant", "Done")]
    assert (json.loads(turns[1]["tool_calls"][0]["args"]), turns[2]["ok"]) == ("order 7", False)


def test_a_conversation_with_no_text_replays_but_has_no_trajectory(pipeline):
    lake = sessionized(pipeline, [llm("m", inputTokens=5)])
    assert lake.conversation("c1").turns.filter(pl.col("text") != "").is_empty()
    with pytest.raises(NotFound, match="no turns"):
        exported(lake, "trajectory")
