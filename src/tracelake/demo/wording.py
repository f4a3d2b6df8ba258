"""The shape of wording.toml."""

from importlib.resources import files

import msgspec


class Agent(msgspec.Struct):
    provider: str
    model: str
    latency_ms: int
    looks_up: str
    """What it needs before it can act: the `order` or the `account`."""


class Fault(msgspec.Struct):
    share: float
    text: str
    latency_ms: int


class ProviderError(msgspec.Struct):
    share: float
    texts: list[str]


class Intent(msgspec.Struct):
    """Something that customers want, which takes either a tool or a help article."""

    agent: str
    weight: int
    asks: list[str]
    answers: list[str]
    tool: str = ""
    result: dict[str, str] = {}
    article: dict[str, str] = {}
    fault: Fault | None = None
    refusal: str | None = None


class Wording(msgspec.Struct):
    items: list[str]
    cities: list[str]
    days: list[str]
    phrases: dict[str, list[str]]
    provider_errors: list[ProviderError]
    agents: dict[str, Agent]
    intents: list[Intent]


def load_wording() -> Wording:
    return msgspec.toml.decode(files("tracelake.demo").joinpath("wording.toml").read_bytes(), type=Wording)
