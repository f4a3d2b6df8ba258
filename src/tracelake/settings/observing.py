from typing import Literal

from tracelake.settings.section import Section


class ObserverSettings(Section):
    """Which observer notes what happened."""

    kind: Literal["local", "llm"] = "local"
    mask: bool = True


class LlmSettings(Section):
    """The language model behind the LLM observer, judges and pattern names."""

    model: str | None = None


class Judge(Section):
    """A pass/fail question to ask of conversations."""

    name: str
    question: str
