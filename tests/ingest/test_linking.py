import random

import polars as pl
import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

from tests.ingest.building import AGENT, TOOL, chat, request, said, span
from tests.ingest.reading import dialogue, lines, settled
from tests.support import START, Pipeline, user
from tracelake.ingest.reconcile import link_traces
from tracelake.lake import Snapshot

TOKENS = "gen_ai.usage.input_tokens"


@pytest.mark.parametrize("parent", [AGENT, chat(), {}], ids=["agent", "model call", "plain span"])
def test_a_parent_with_300_tokens_over_children_with_100_and_200_counts_300(parent):
    spans = settled(
        lines(
            request(
                span(1, values=parent | {TOKENS: 300}),
                span(2, 1, 0.1, values=chat(100)),
                span(3, 1, 0.2, values=chat(200)),
            )
        )
    )
    assert spans[TOKENS].to_list() == [None, 100, 200]
    assert spans["gen_ai.cost.usd"].sum() == pytest.approx(300 * 2.5e-6)
    assert spans["gen_ai.operation.name"].to_list().count("chat") == 2


def test_usage_that_only_the_root_has_is_counted():
    spans = settled(lines(request(span(1, values=AGENT | {TOKENS: 300}), span(2, 1, 0.1, values=chat()))))
    assert spans[TOKENS].to_list() == [300, None]


def test_a_sub_agent_within_a_tool_counts_too_but_is_not_the_user():
    outer = span(1, values=chat(100, [said("user", "Find it")], "Looking"))
    inner = span(3, 2, 0.2, values=chat(50, [said("user", "Search the web")], "Found"))
    spans = settled(lines(request(outer, span(2, 1, 0.1, values=TOOL), inner)))
    assert spans[TOKENS].to_list() == [100, None, 50]
    assert dialogue(spans) == [("user", "Find it"), ("agent", "Looking"), ("tool", ""), ("thought", "Found")]


def cost(values):
    return settled(lines(request(span(1, values=values)))).select(TOKENS, "gen_ai.cost.usd").row(0)


def test_1000_input_tokens_with_900_cached_are_priced_as_such():
    cached = chat(1_000, model="claude-sonnet-4") | {"gen_ai.usage.cache_read.input_tokens": 900}
    assert cost(cached) == (1_000, pytest.approx(100 * 3e-6 + 900 * 0.3e-6))


def test_a_traces_own_cost_wins_and_an_unknown_one_is_null():
    assert cost(chat(1_000) | {"gen_ai.cost.usd": 0.5}) == (1_000, 0.5)
    assert cost(chat(1_000, model="our-own-model")) == (1_000, None)
    assert cost(chat()) == (None, None)


def test_prices_agree_with_the_price_librarys_own_arithmetic():
    cases = [
        (provider.id, model.id, tokens)
        for provider in providers
        if provider.id in ("anthropic", "openai", "google", "deepseek", "perplexity")
        for model in provider.models
        if model.is_match(model.id.lower()) and "embed" not in model.id and model.get_prices(START).input_mtok
        for tokens in (1_000, 300_000)
    ]
    rest = {
        "gen_ai.usage.output_tokens": 70,
        "gen_ai.usage.cache_read.input_tokens": 500,
        "gen_ai.usage.cache_creation.input_tokens": 200,
    }
    calls = (
        span(n + 1, at=n / 1e3, values=chat(tokens, model=model) | rest | {"gen_ai.provider.name": provider})
        for n, (provider, model, tokens) in enumerate(cases)
    )
    listed = [
        calc_price(
            Usage(input_tokens=tokens, output_tokens=70, cache_read_tokens=500, cache_write_tokens=200),
            model,
            provider_id=provider,
            genai_request_timestamp=START,
        ).total_price
        for provider, model, tokens in cases
    ]
    assert len(cases) > 100
    assert settled(lines(request(*calls)))["gen_ai.cost.usd"].to_list() == pytest.approx(
        list(map(float, listed))
    )


def test_a_late_root_moves_its_trace_into_its_conversation(pipeline):
    pipeline.drop([request(span(2, 1, at=1, values=chat(100, [said("user", "Hi")], "Hello")))])
    pipeline.observe()
    assert pipeline.table("conversations")["conversation_id"].to_list() == [f"{1:032x}"]
    about = {"session.id": "c1", "user.id": "u1", "tracelake.project": "shop", "tracelake.runtime_group": "g"}
    pipeline.drop([request(span(1, seconds=5, values=about), resource={"vcs.ref.head.revision": "abc"})])
    pipeline.observe()
    columns = ["conversation_id", "user_id", "project", "runtime_group", "recipe_git_commit_sha"]
    assert pipeline.table("conversations").select(columns).rows() == [("c1", "u1", "shop", "g", "abc")]
    assert pipeline.table("spans").select(columns).rows() == [("c1", "u1", "shop", "g", "abc")] * 2
    assert set(pipeline.table("observations")["conversation_id"]) <= {"c1"}


@pytest.mark.parametrize("seed", range(4))
def test_any_split_order_and_repetition_gives_the_same_spans(seed, tmp_path):
    rng = random.Random(seed)
    kinds = [AGENT, TOOL, {}, chat(), chat(10), chat(20), AGENT | {TOKENS: 99}]
    about = [
        {},
        {},
        {},
        {"session.id": "a"},
        {"session.id": "b"},
        {"user.id": "u"},
        {"project": "p"},
        {"project": "q"},
    ]
    spans = [
        # Some parents are missing, and some form cycles.
        span(
            n,
            rng.randrange(14),
            at=rng.randrange(20_000),
            trace=trace,
            values=rng.choice(kinds) | rng.choice(about),
        )
        for trace in (1, 2, 3)
        for n in range(1, 12)
    ]
    shuffled = rng.sample(spans * 2, len(spans) * 2)
    pipeline = Pipeline(tmp_path)
    for start in range(0, len(shuffled), 17):
        pipeline.drop([request(*shuffled[start : start + 17])])
        pipeline.land()
    columns = pl.exclude("source_file", "source_line", "source_index", "day")
    clean = settled(lines(request(*spans))).select(columns).sort("record_key")
    assert pipeline.table("spans").select(columns).sort("record_key").to_dicts() == clean.to_dicts()


def test_native_traces_are_linked_without_reading_the_lake():
    spans = settled(lines(user("Hi")))
    outdated, written = link_traces(Snapshot("", 0, lambda table: pytest.fail("read the lake")), spans)
    assert outdated.is_empty() and written.equals(spans)
