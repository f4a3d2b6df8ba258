from datetime import UTC, datetime, timedelta

import pytest

import tracelake
from tests.query.world import JUNE, SHOP, llm
from tests.support import START, trace, user
from tracelake.conversations.sessionize import sessionize
from tracelake.lake import ALL_TIME, HistoryExpired, Lake
from tracelake.lake.housekeeping import compact, purge_history
from tracelake.query.database import Parameters, limit_queries, run_sql
from tracelake.query.errors import InvalidRequest, TooCostly
from tracelake.query.fields import VIEWS
from tracelake.query.metrics import parse_request, query_metrics
from tracelake.query.scope import Scope
from tracelake.settings.server import ServerSettings

COUNT = {"view": "spans", "metrics": [{"aggregation": "count"}], **JUNE}
LATENCY_EXAMPLE = {
    "view": "spans",
    "metrics": [{"measure": "duration_ns", "aggregation": "p95"}],
    "dimensions": [{"field": "gen_ai.response.model"}],
    "filters": [{"field": "gen_ai.operation.name", "operator": "eq", "value": "chat"}],
    "time_dimension": {"bins": 36},
    "order_by": [{"type": "metric", "metric_index": 0, "direction": "desc"}],
    "having": [{"metric_index": 0, "operator": "gte", "value": 1000000}],
    "config": {"row_limit": 100},
    **JUNE,
}


def landed(pipeline, traces):
    pipeline.drop(traces)
    pipeline.land()
    return tracelake.open(pipeline.lake)


def at(moment):
    return user("hello", at=(datetime.fromisoformat(moment) - START).total_seconds())


def test_p95_latency_by_model_in_36_bins(pipeline):
    calls = [
        llm("slow", latencyMs=100),
        llm("slow", latencyMs=200),
        llm("instant", latencyMs=0.5),
        user("hi"),
    ]
    assert landed(pipeline, calls).metrics(LATENCY_EXAMPLE).to_dict() == {
        "data": [
            {
                "timestamp": 1780272000000,
                "dimensions": [{"field": "gen_ai.response.model", "value": "slow"}],
                "metrics": [
                    {"metric_index": 0, "measure": "duration_ns", "aggregation": "p95", "value": 195e6}
                ],
            }
        ],
        "meta": {
            "view": "spans",
            "window": {"start": "2026-06-01T00:00:00Z", "end": "2026-07-01T00:00:00Z"},
            "row_count": 1,
            "row_limit": 100,
            "interval": None,
            "step_seconds": 72000,
            "approximate": False,
            "truncated": False,
            "order_by": LATENCY_EXAMPLE["order_by"],
            "time_zone": "UTC",
            "as_of": Lake(pipeline.lake).published().number,
        },
    }


def test_a_span_on_the_border_counts_once_in_two_adjacent_windows(pipeline):
    lake = landed(pipeline, [user("on the border")])
    assert lake.metrics(COUNT, to_timestamp=START).frame.item() == 0
    assert lake.metrics(COUNT, from_timestamp=START).frame.item() == 1


def test_a_missing_latency_is_left_out_of_a_percentile(pipeline):
    lake = landed(pipeline, [llm("m", latencyMs=ms) for ms in [*range(1, 101), None]])
    metrics = [{"aggregation": "p50", "measure": name} for name in ("duration_ms", "duration_ns")]
    assert lake.metrics(COUNT, metrics=metrics).frame.row(0) == (50.5, 50_500_000)


@pytest.mark.parametrize(
    ("zone", "granularity", "moments", "buckets"),
    [
        *(
            (
                zone,
                "1d",
                ["06-01T18:29:59", "06-01T18:30", "06-02T01:00"],
                {"05-31T18:30": 1, "06-01T18:30": 2},
            )
            for zone in ("+05:30", "Asia/Kolkata")
        ),
        # A day of 23 hours, and one of 25.
        (
            "Europe/Berlin",
            "1d",
            ["03-28T23:00", "03-29T21:59", "03-29T22:00"],
            {"03-28T23:00": 2, "03-29T22:00": 1},
        ),
        (
            "america/new_york",
            "1d",
            ["11-01T04:00", "11-02T04:59", "11-02T05:00"],
            {"11-01T04:00": 2, "11-02T05:00": 1},
        ),
        # 01:30 comes twice.
        ("America/New_York", "1h", ["11-01T05:30", "11-01T06:30"], {"11-01T05:00": 1, "11-01T06:00": 1}),
        # This day has no midnight.
        ("America/Santiago", "1d", ["09-06T03:59", "09-06T04:00"], {"09-05T04:00": 1, "09-06T04:00": 1}),
        ("-08:00", "1mo", ["03-01T07:59", "03-01T08:00"], {"02-01T08:00": 1, "03-01T08:00": 1}),
    ],
)
def test_buckets_follow_the_local_clock(pipeline, zone, granularity, moments, buckets):
    lake = landed(pipeline, [at(f"2026-{moment}Z") for moment in moments])
    year = {"from_timestamp": "2026-01-01", "to_timestamp": "2027-01-01", "config": {"time_zone": zone}}
    frame = lake.metrics(COUNT | year, time_dimension={"granularity": granularity}).frame
    assert {f"{start.astimezone(UTC):%m-%dT%H:%M}": count for start, count in frame.iter_rows()} == buckets


def test_a_window_with_no_offset_is_on_the_local_clock(world):
    local = {"from_timestamp": "2026-06-01", "config": {"time_zone": "+05:30"}}
    assert (
        tracelake.open(world.lake).metrics(COUNT | local).to_dict()["meta"]["window"]["start"]
        == "2026-05-31T18:30:00Z"
    )


def test_an_unknown_amount_is_null_in_a_frame_and_marked_in_json(pipeline):
    cost = [{"aggregation": "sum", "measure": "gen_ai.cost.usd"}]
    answer = landed(pipeline, [llm("home-made", inputTokens=10)]).metrics(COUNT, metrics=cost)
    assert answer.frame.item() is None
    assert answer.to_dict()["data"][0]["metrics"] == [
        {"metric_index": 0, **cost[0], "value": 0, "no_data": True}
    ]


def test_every_field_in_the_catalogue_can_be_queried(world):
    lake = tracelake.open(world.lake)
    for view, described in VIEWS.items():
        fields = [(name.replace("*", "plan"), field.kind) for name, field in described.fields.items()]
        for some in (fields[start : start + 4] for start in range(0, len(fields), 4)):
            answer = lake.metrics(
                JUNE,
                view=view,
                dimensions=[{"field": name} for name, _ in some],
                metrics=[
                    {"aggregation": "count_distinct" if k == "text" else "avg", "measure": n} for n, k in some
                ],
            )
            assert answer.to_dict()["data"], (view, some)


def test_metadata_keys_may_be_nested_dotted_or_look_like_sql(pipeline):
    keys = {"a": {"b": 1}, "c.d": True, "x'); DROP TABLE spans; -- $p0 view_x/~": "odd"}
    lake = landed(pipeline, [user("hi", metadata=keys)])
    names = ["metadata.a.b", "metadata.c.d", f"metadata.{list(keys)[2]}"]
    filters = [
        {"field": name, "operator": "eq", "value": v} for name, v in zip(names, [1, True, "odd"], strict=True)
    ]
    answer = lake.metrics(COUNT, dimensions=[{"field": name} for name in names], filters=filters)
    assert answer.frame.rows() == [("1", "true", "odd", 1)]
    assert (
        lake.metrics(
            COUNT, filters=[{"field": "type", "operator": "eq", "value": "' OR 1=1 --"}]
        ).frame.item()
        == 0
    )


def test_feedback_inherits_only_what_it_lacks_even_if_it_lands_first(pipeline):
    lake = landed(pipeline, [trace("feedback", feedback={"name": "up"}, metadata={"environment": "review"})])
    pipeline.drop([user("hi", metadata={"recipe_git_commit_sha": "abc", "environment": "production"})])
    pipeline.land()
    pipeline.do(sessionize)
    by = [{"field": "recipe_git_commit_sha"}, {"field": "environment"}]
    assert lake.metrics(COUNT, view="events", dimensions=by).frame.rows() == [("abc", "review", 1)]


def test_observation_answers_count_analysed_and_pending_conversations(world):
    segments = world.table("segments").filter(**SHOP, environment="production")
    filters = [
        {"field": "environment", "operator": "eq", "value": "production"},
        {"field": "lens", "operator": "eq", "value": "user_intent"},
    ]
    for view in ("observations", "patterns"):
        meta = tracelake.open(world.lake, **SHOP).metrics(COUNT, view=view, filters=filters).to_dict()["meta"]
        assert (
            meta["analysed_conversations"]
            == segments.filter(status="analysed")["conversation_id"].n_unique()
            > 0
        )
        assert (
            meta["pending_conversations"]
            == segments.filter(status="pending")["conversation_id"].n_unique()
            > 0
        )


def test_a_conversation_that_is_only_landed_is_pending(pipeline):
    coverage = landed(pipeline, [user("a"), user("b")]).metrics(COUNT, view="observations").coverage
    assert (coverage.analysed_conversations, coverage.pending_conversations) == (0, 1)


def test_as_of_repeats_an_answer_until_its_history_expires(pipeline):
    lake = landed(pipeline, [user("first")])
    first = lake.metrics(COUNT).to_dict()
    again = COUNT | {"config": {"as_of": first["meta"]["as_of"]}}
    landed(pipeline, [user("second")])
    assert lake.metrics(COUNT).frame.item() == 2
    assert lake.metrics(again).to_dict() == first
    Lake(pipeline.lake).journal.prune(datetime.now(UTC) + timedelta(days=1))
    with pytest.raises(HistoryExpired, match="expired"):
        lake.metrics(again)


def test_a_read_that_an_erasure_overtakes_starts_again(pipeline):
    landed(pipeline, [user("first")])
    lake, states = landed(pipeline, [user("second")]), []

    def overtaken(snapshot, scope):
        if not states:
            compact(lake.lake)
            purge_history(lake.lake)
        states.append(snapshot.number)
        return query_metrics(snapshot, scope, parse_request(COUNT)).frame.item()

    assert lake.read(overtaken) == 2
    assert len(set(states)) == 2


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (
            {"dimensions": [{"field": "gen_ai.response.modle"}]},
            r"dimensions\[0\].field: .* mean gen_ai.response.model",
        ),
        ({"dimensions": [{"field": "commit"}]}, "recipe_git_commit_sha"),
        ({"dimensions": [{"field": "1; SELECT 2"}]}, "has no '1; SELECT 2'"),
        ({"dimensions": [{"field": "text"}]}, "has no 'text'"),
        ({"dimensions": [{"field": "type"}] * 2}, "twice"),
        ({"sql": "SELECT 1"}, "sql: Unknown key"),
        ({"config": {"rowlimit": 5}}, "config.rowlimit: Unknown key. Did you mean row_limit"),
        ({"config": {"row_limit": 10_001}}, "config.row_limit"),
        ({"config": {"series_limit": 5}}, "needs a time_dimension and a dimension"),
        ({"config": {"time_zone": "../etc/passwd"}}, "config.time_zone: must be a time zone"),
        ({"metrics": []}, "metrics"),
        ({"metrics": [{"aggregation": "count", "measure": "type"}]}, "count takes no measure"),
        ({"metrics": [{"aggregation": "p95"}]}, "p95 needs a measure"),
        ({"metrics": [{"aggregation": "sum", "measure": "type"}]}, "type is text. Try .*duration_ns"),
        ({"filters": [{"field": "duration_ns", "operator": "gt", "value": "slow"}]}, "with a number"),
        ({"filters": [{"field": "duration_ns", "operator": "gt", "value": 10**400}]}, "with a number"),
        ({"filters": [{"field": "type", "operator": "in", "value": "a"}]}, "in takes a list"),
        ({"filters": [{"field": "type", "operator": "eq"}]}, "eq takes one value"),
        ({"filters": [{"field": "type", "operator": "eq", "value": "\ud83d"}]}, "must be a string"),
        ({"having": [{"metric_index": 1, "operator": "gt", "value": 1}]}, "last metric has index 0"),
        ({"order_by": [{"type": "time"}]}, "needs a time_dimension"),
        ({"order_by": [{"type": "dimension", "field": "type"}]}, "not among the dimensions"),
        ({"time_dimension": {"bins": 3, "granularity": "1d"}}, "not both"),
        ({"to_timestamp": JUNE["from_timestamp"]}, "must be after from_timestamp"),
        ({"from_timestamp": "0001-01-01T00:00:00+05:00"}, "years 1 to 9999"),
    ],
)
def test_an_invalid_request_says_where_and_why(change, complaint):
    with pytest.raises(InvalidRequest, match=complaint):
        parse_request(COUNT | change)


@pytest.mark.parametrize("setting", ["query_seconds", "query_memory_mb"])
def test_a_query_past_a_limit_is_refused(world, setting):
    snapshot = Lake(world.lake).published()
    sql = "SELECT count(DISTINCT md5(range || pattern_id)) FROM lake_patterns, range(10000000)"
    limit_queries(ServerSettings(**{setting: {"query_seconds": 0.05, "query_memory_mb": 20}[setting]}))
    try:
        with pytest.raises(TooCostly, match=f"server.{setting}"):
            run_sql(snapshot, Scope(), ALL_TIME, sql, Parameters())
    finally:
        limit_queries(ServerSettings())
