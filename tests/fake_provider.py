"""A loopback server that speaks OpenAI's and Anthropic's APIs, for injecting faults.

def test_something(pipeline, provider):  # from tests.fake_provider import provider
    provider.respond = lambda request: Refusal() if "refund" in request.text else {"name": "Late parcels"}
    pipeline.settings["llm"] = provider.settings()
"""

import json
import os
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tracelake.models import budget

API_KEY = "dummy-key-for-tests"
INPUT_TOKENS, OUTPUT_TOKENS = 1_000, 200


@dataclass
class Request:
    body: dict
    headers: dict
    received: float = field(default_factory=time.monotonic)

    @property
    def text(self):
        """The user message."""
        content = self.body["messages"][-1]["content"]
        return content if isinstance(content, str) else content[0]["text"]

    @property
    def data(self):
        return json.loads(self.text)


@dataclass
class HttpError:
    """Its message quotes the prompt and the key, as a careless provider's would."""

    status: int
    headers: dict = field(default_factory=dict)


class Refusal:
    pass


class FakeProvider(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        self.respond = lambda request: {}
        """Returns the answer as a dict or as raw text, or an HttpError or a Refusal."""
        self.now = datetime(2026, 8, 1, 9, tzinfo=UTC)
        """The real clock, as the budget sees it."""

    def settings(self, model="openai:gpt-4o-mini", **others):
        path = "/v1" if model.startswith("openai") else ""
        url = f"http://127.0.0.1:{self.server_port}{path}"
        return {"model": model, "base_url": url, "api_key": API_KEY, **others}

    def handle_error(self, request, client_address):
        """A client that timed out has hung up."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(body, {name.lower(): value for name, value in self.headers.items()})
        self.server.requests.append(request)
        answer = self.server.respond(request)
        if isinstance(answer, HttpError):
            error = {"type": "error", "error": {"message": f"{API_KEY} cannot send {request.text}"}}
            self._send(answer.status, error, answer.headers)
        else:
            shape = _anthropic_message if "/messages" in self.path else _openai_completion
            self._send(200, {"id": "1", "model": body["model"], **shape(body, answer)}, {})

    def _send(self, status, content, headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass


def _as_text(answer):
    return answer if isinstance(answer, str) else json.dumps(answer)


def _openai_completion(body, answer):
    message = {"refusal": "I can't."} if isinstance(answer, Refusal) else {"content": _as_text(answer)}
    return {
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _anthropic_message(body, answer):
    if isinstance(answer, Refusal):
        content, stop = [], "refusal"
    elif body.get("tools"):
        content, stop = [{"type": "tool_use", "id": "1", "name": "answer", "input": answer}], "tool_use"
    else:
        content, stop = [{"type": "text", "text": _as_text(answer)}], "end_turn"
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    return {"type": "message", "role": "assistant", "content": content, "stop_reason": stop, "usage": usage}


def forget_real_providers(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])))


@pytest.fixture
def provider(monkeypatch):
    forget_real_providers(monkeypatch)
    with FakeProvider() as server:
        monkeypatch.setattr(budget, "real_time", lambda: server.now)
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
