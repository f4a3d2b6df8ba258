import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from threading import Barrier, Event

import pytest
from pydantic import BaseModel

from tests import fake_provider
from tests.fake_provider import API_KEY, HttpError, Refusal
from tracelake.errors import TracelakeError
from tracelake.models import chat as chat_module
from tracelake.models.chat import Prompt, Unanswered, open_chat
from tracelake.settings import load_settings

provider = fake_provider.provider


class Name(BaseModel):
    name: str


@pytest.fixture
def ask(pipeline, provider, monkeypatch):
    """Asks `count` different prompts in a run of its own."""
    monkeypatch.setattr(chat_module, "_FIRST_BACK_OFF_SECONDS", 0.001)
    provider.respond = lambda request: {"name": request.data["about"]}
    pipeline.context()

    def ask(count, **settings):
        pipeline.settings["llm"] = provider.settings(**settings)
        run = replace(pipeline.context(), say=ask.said.append)
        return open_chat(run).ask("Name it.", [Prompt({"about": f"topic {i}"}) for i in range(count)], Name)

    ask.said = []
    return ask


def answered(answers):
    return sum(isinstance(answer, Name) for answer in answers)


def test_there_is_no_chat_without_a_model(pipeline):
    assert open_chat(pipeline.context()) is None


@pytest.mark.parametrize("model", ["openai:gpt-4o-mini", "anthropic:claude-haiku-4-5", "anthropic:old-model"])
def test_answers_come_in_order_and_a_refusal_spares_the_others(ask, provider, model):
    provider.respond = lambda request: Refusal() if "1" in request.text else {"name": request.data["about"]}
    assert ask(3, model=model) == [
        Name(name="topic 0"),
        Unanswered("The model refused to answer"),
        Name(name="topic 2"),
    ]
    assert len(provider.requests) == 3


def test_calls_run_side_by_side(ask, provider):
    together = Barrier(3, timeout=20)
    provider.respond = lambda request: {"name": str(together.wait())}
    assert answered(ask(6, concurrency=3, retries=0)) == 6


def test_retry_after_is_honoured(ask, provider):
    replies = iter([HttpError(429, {"Retry-After": "1"}), {"name": "a"}, {"name": "b"}])
    provider.respond = lambda request: next(replies)
    assert answered(ask(2, concurrency=1)) == 2
    assert provider.requests[1].received - provider.requests[0].received >= 1


@pytest.mark.parametrize("model", ["openai:gpt-4o-mini", "anthropic:claude-haiku-4-5"])
@pytest.mark.parametrize(
    ("error", "advice", "most_calls"),
    [
        (HttpError(401), "llm.api_key", 4),
        (HttpError(404), "llm.model", 4),
        (HttpError(429, {"Retry-After": "3600"}), "rate", 4),
        (HttpError(400), "HTTP 400", 12),
        (HttpError(500), "HTTP 500", 32),
    ],
)
def test_a_broken_setup_stops_early_and_leaks_nothing(
    ask, provider, caplog, model, error, advice, most_calls
):
    caplog.set_level(logging.DEBUG)
    provider.respond = lambda request: error
    answers = ask(200, model=model)
    assert all(advice in answer.reason for answer in answers)
    assert len(provider.requests) <= most_calls
    shown = f"{answers} {ask.said} {caplog.text}"
    assert API_KEY not in shown
    assert "topic" not in shown


def test_a_dead_endpoint_stops_the_run_and_costs_nothing(ask, provider, pipeline):
    provider.shutdown()
    provider.server_close()
    assert all("llm.base_url" in answer.reason for answer in ask(200))
    assert pipeline.table("llm_spending").select("call_count", "cost_usd").row(0) == (0, 0)


def test_a_call_that_hangs_times_out_and_counts_as_paid(ask, provider, pipeline):
    release = Event()
    provider.respond = lambda request: release.wait(30)
    [answer] = ask(1, timeout_seconds=0.3)
    release.set()
    assert "llm.timeout_seconds" in answer.reason
    assert pipeline.table("llm_spending")["cost_usd"].item() > 0


def test_the_call_budget_spans_runs_counts_retries_and_renews_at_midnight(ask, provider):
    provider.respond = lambda request: HttpError(429) if len(provider.requests) == 1 else {"name": "a"}
    assert answered(ask(6, max_calls_per_day=10, concurrency=1)) == 6
    answers = ask(6, max_calls_per_day=10)
    assert (answered(answers), len(provider.requests)) == (3, 10)
    assert "llm.max_calls_per_day" in answers[-1].reason
    provider.now += timedelta(hours=15)
    assert answered(ask(6, max_calls_per_day=10)) == 6


def test_the_dollar_budget_is_never_passed(ask, provider, pipeline):
    answers = ask(50, model="anthropic:claude-haiku-4-5", max_usd_per_day=0.02, max_output_tokens=200)
    # 1,000 tokens in at $1 a million, and 200 out at $5.
    assert pipeline.table("llm_spending")["cost_usd"].item() == pytest.approx(0.002 * len(provider.requests))
    assert answered(answers) == len(provider.requests) == 9
    assert "llm.max_usd_per_day" in answers[-1].reason


def test_workers_share_one_budget(ask, provider):
    provider.respond = lambda request: time.sleep(0.01) or {"name": "a"}
    with ThreadPoolExecutor(3) as workers:
        counts = list(workers.map(lambda _: answered(ask(30, max_calls_per_day=25)), range(3)))
    assert sum(counts) == len(provider.requests) == 25


def test_a_providers_own_key_is_not_sent_to_another_server(ask, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key-of-another-server")
    assert answered(ask(1, api_key=None)) == 1
    assert "another-server" not in str(provider.requests[0].headers)


def test_the_providers_own_variables_are_used_and_an_unknown_price_is_refused(ask, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.settings()["base_url"])
    assert "OPENAI_API_KEY" in ask(1, base_url=None, api_key=None)[0].reason
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    assert "price" in ask(1, base_url=None, api_key=None, model="openai:unheard-of")[0].reason
    assert not provider.requests
    assert answered(ask(1, base_url=None, api_key=None)) == 1


@pytest.mark.parametrize(
    ("llm", "advice"),
    [
        ({"model": None}, "llm.model"),
        ({"model": "gpt-4o"}, "openai:NAME"),
        ({"base_url": "localhost:8080"}, "http://"),
        ({"base_url": "http://me:hunter2@127.0.0.1"}, "llm.api_key"),
        ({"input_usd_per_million": 1}, "both"),
    ],
)
def test_wrong_settings_say_what_to_write(llm, advice):
    with pytest.raises(TracelakeError, match=advice) as raised:
        load_settings(llm=llm, observer={"kind": "llm"})
    assert "hunter2" not in str(raised.value)
