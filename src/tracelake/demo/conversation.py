"""One made-up support conversation, as native traces.

The second recipe commit fixes one habit and brings a regression. It stops asking for details that it
was already given, but it passes order numbers on as typed, and `get_order` refuses a leading `#`.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random
from typing import Any

from tracelake.demo.wording import Intent, Wording

Trace = dict[str, Any]


@dataclass(frozen=True)
class Demo:
    project: str
    good_commit: str
    bad_commit: str
    deployed_at: datetime
    """When the bad commit took over."""
    ends_at: datetime
    """No trace is later."""


class Conversation:
    def __init__(self, demo: Demo, wording: Wording, random: Random, start: datetime) -> None:
        self.traces: list[Trace] = []
        self._demo, self._wording, self._random, self._clock = demo, wording, random, start
        self._intent = self._pick_intent(wording.intents)
        self._group = self._intent.agent
        self._agent = wording.agents[self._group]
        self._id = f"conv-{random.getrandbits(40):010x}"
        customer = random.randrange(1000, 3000)
        self._user_id = f"user-{customer}"
        self._channel = random.choice(["web", "web", "ios", "android"])
        self._context_tokens = random.randint(900, 1100)
        self._last_message = ""
        self._slots = {
            "order": f"{'#' if random.random() < 0.7 else ''}{random.randrange(10_000, 99_999)}",
            "email": f"customer{customer}@example.com",
            "item": random.choice(wording.items),
            "city": random.choice(wording.cities),
            "day": random.choice(wording.days),
            "amount": f"{random.randrange(19, 320)}.{random.choice(['00', '50', '95'])}",
            "reference": str(random.randrange(1000, 9999)),
        }

    def play(self) -> list[Trace]:
        self._rate(solved=self._handle(self._intent))
        back_after = timedelta(hours=self._random.uniform(1, 30))
        if self._chance(0.04) and self._clock + back_after < self._demo.ends_at - timedelta(minutes=20):
            self._clock += back_after
            self._handle(self._pick_intent([i for i in self._wording.intents if i.agent == self._group]))
        return self.traces

    def _handle(self, intent: Intent) -> bool:
        """Plays one request to its end, and says whether the customer got what they came for."""
        request = self._phrase("greeting") + self._fill(intent.asks)
        if intent.article:
            self._user(request)
            return self._answer_from_help(intent, request)
        if not (self._identify(request) and self._look_up()):
            return False
        if intent.refusal and self._chance(0.14):
            self._reply(intent.refusal)
            return self._complain("disappointed")
        arguments = self._arguments()
        if (fault := intent.fault) and self._chance(fault.share):
            self._tool(intent.tool, arguments, {"error": fault.text}, False, fault.latency_ms)
            if self._chance(0.6):
                self._reply(self._phrase("cannot_finish"))
                return self._complain("frustrated")
        self._tool(intent.tool, arguments, {key: self._fill([text]) for key, text in intent.result.items()})
        self._reply(self._fill(intent.answers))
        return self._thank()

    def _answer_from_help(self, intent: Intent, query: str) -> bool:
        found = (
            [] if self._chance(0.12) else [{**intent.article, "score": self._random.randint(70, 95) / 100}]
        )
        self._tool("search_help", {"query": query}, [document["source"] for document in found])
        text = self._fill(intent.answers) if found else self._phrase("cannot_answer")
        self._reply(text, retrievedContext={"query": query, "documents": found})
        return self._thank() if found else self._complain("frustrated")

    def _identify(self, request: str) -> bool:
        """Gets the order number or email out of the customer, unless they walk away."""
        needed = self._agent.looks_up
        if self._chance(0.45):
            self._user(request + self._phrase(f"mention_{needed}"))
        else:
            self._user(request)
            self._reply(self._phrase(f"ask_{needed}"))
            if self._chance(0.07):
                return False
            self._user(self._phrase(f"give_{needed}"))
        if not self._deployed and self._chance(0.08):
            self._reply(self._phrase(f"ask_{needed}"))
            self._user(self._phrase(f"repeat_{needed}"))
        return True

    def _look_up(self) -> bool:
        if self._agent.looks_up == "account":
            self._tool("get_account", self._arguments(), {"plan": "Trail Club", "status": "active"})
            return True
        typed = self._slots["order"]
        if self._deployed and typed.startswith("#"):
            refusal = {"error": f"Invalid order_id '{typed}': expected digits only"}
            for _ in range(self._random.choice([1, 3, 3, 4])):
                self._tool("get_order", {"order_id": typed}, refusal, False, 40)
            if self._chance(0.55):
                self._reply(self._phrase("cannot_look_up"))
                return self._complain("wrong_about_order")
        elif self._chance(0.008):
            self._tool("get_order", self._arguments(), {"error": "Order not found"}, False)
            self._reply(self._phrase("cannot_look_up"))
            return self._complain("frustrated")
        order = {"item": self._slots["item"], "total_usd": self._slots["amount"], "status": "paid"}
        self._tool("get_order", self._arguments(), order)
        return True

    def _thank(self) -> bool:
        if self._chance(0.55):
            self._user(self._phrase("thanks"))
            self._reply(self._phrase("goodbye"))
        return True

    def _complain(self, mood: str) -> bool:
        if self._chance(0.5):
            self._user(self._phrase(mood))
            self._reply(self._phrase("apology"))
        elif self._chance(0.4):
            self._user(self._phrase("wants_person"))
            self._tool("create_ticket", {"priority": "high"}, {"ticket_id": f"T-{self._slots['reference']}"})
            self._reply(self._phrase("handed_over"))
        return False

    def _rate(self, solved: bool) -> None:
        if self._chance(0.15 if solved else 0.35):
            pleased = self._chance(0.93 if solved else 0.05)
            feedback: Trace = {
                "name": "thumbs_up" if pleased else "thumbs_down",
                "sentiment": "positive" if pleased else "negative",
            }
            if self._chance(0.3):
                feedback["comments"] = self._phrase("good_comment" if pleased else "bad_comment")
            self._add("feedback", 5000, feedback=feedback)
        if self._chance(0.25):
            verdict = {
                "judgeId": "request-completed",
                "result": "pass" if solved else "fail",
                "reasoning": f"The customer {'got' if solved else 'left without'} what they asked for.",
            }
            self._add("judgement", 2000, judgement=verdict)

    def _user(self, text: str) -> None:
        self._clock += timedelta(seconds=self._random.uniform(6, 40))
        self._last_message = text
        self._add("user_message", 50, response={"text": text})

    def _reply(self, text: str, **fields: Any) -> None:
        self._call_model(text)
        self._add("agent_response", 20, response={"text": text}, **fields)

    def _tool(
        self, name: str, arguments: Trace, result: object, success: bool = True, usual_ms: int = 180
    ) -> None:
        self._call_model(None)
        latency = self._latency(usual_ms)
        call = {"name": name, "arguments": arguments, "result": result, "success": success}
        self._add("tool_call", latency, tool={**call, "latencyMs": latency})

    def _call_model(self, output: str | None) -> None:
        for error in self._wording.provider_errors:
            # Shares are per conversation, which has about four model calls.
            if self._chance(error.share / 4):
                self._add("error", 2000, response={"text": self._fill(error.texts), "latencyMs": 60})
        latency = self._latency(self._agent.latency_ms)
        output_tokens = len(output) // 4 if output else self._random.randint(25, 60)
        self._context_tokens += output_tokens + self._random.randint(40, 120)
        call: Trace = {
            "provider": self._agent.provider,
            "model": self._agent.model,
            "inputTokens": self._context_tokens,
            "outputTokens": output_tokens,
            "latencyMs": latency,
            "temperature": 0.2,
        }
        if output:
            call |= {
                "inputMessages": [{"role": "user", "content": self._last_message}],
                "outputMessage": output,
            }
        self._add("llm_call", latency, llm=call)

    def _add(self, kind: str, takes_ms: int, **fields: Any) -> None:
        self.traces.append(
            {
                "traceId": f"{self._id[5:]}-{len(self.traces):02}",
                "sessionId": self._id,
                "userId": self._user_id,
                "type": kind,
                "timestamp": self._clock.isoformat(timespec="milliseconds"),
                **fields,
                "metadata": {
                    "project": self._demo.project,
                    "runtime_group": self._group,
                    "recipe_git_commit_sha": self._demo.bad_commit
                    if self._deployed
                    else self._demo.good_commit,
                    "environment": "production",
                    "channel": self._channel,
                },
            }
        )
        self._clock += timedelta(milliseconds=takes_ms + 5)

    @property
    def _deployed(self) -> bool:
        return self._clock >= self._demo.deployed_at

    def _arguments(self) -> Trace:
        if self._agent.looks_up == "account":
            return {"email": self._slots["email"]}
        return {"order_id": self._slots["order"].removeprefix("#")}

    def _pick_intent(self, intents: list[Intent]) -> Intent:
        return self._random.choices(intents, [intent.weight for intent in intents])[0]

    def _phrase(self, name: str) -> str:
        return self._fill(self._wording.phrases[name])

    def _fill(self, choices: list[str]) -> str:
        return self._random.choice(choices).format_map(self._slots)

    def _latency(self, usual_ms: int) -> int:
        return round(usual_ms * self._random.lognormvariate(0, 0.35))

    def _chance(self, share: float) -> bool:
        return self._random.random() < share
