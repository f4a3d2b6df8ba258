from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, StringConstraints, field_validator, model_validator

from tracelake.settings.section import Section

_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ObserverSettings(Section):
    """Which observer notes what happened."""

    kind: Literal["local", "llm", "hybrid"] = "local"
    """`hybrid` sends the model only the segments that the local observer is unsure of."""
    sure_from: float = Field(default=0.7, ge=0.5, le=1)
    mask: bool = True


class LlmSettings(Section):
    """The language model behind the LLM observer, judges and pattern names."""

    model: str | None = None
    base_url: str | None = None
    api_key: SecretStr | None = None
    max_calls_per_day: int = Field(default=2_000, ge=0)
    max_usd_per_day: _Dollars = 5.0
    input_usd_per_million: _Dollars | None = None
    output_usd_per_million: _Dollars | None = None
    concurrency: int = Field(default=4, ge=1, le=256)
    retries: int = Field(default=3, ge=0, le=8)
    timeout_seconds: float = Field(default=120, gt=0, le=3_600)
    max_transcript_characters: int = Field(default=24_000, ge=2_000)
    max_output_tokens: int = Field(default=4_000, ge=100)

    @field_validator("model")
    @classmethod
    def _names_its_api(cls, model: str | None) -> str | None:
        api, _, name = (model or "").partition(":")
        if model is not None and not (api in ("anthropic", "openai") and name):
            raise ValueError("write anthropic:NAME or openai:NAME (for any OpenAI-compatible server too)")
        return model

    @field_validator("base_url")
    @classmethod
    def _is_plain_url(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "")
        if url is not None and not (parts.scheme in ("http", "https") and parts.hostname):
            raise ValueError("write a URL such as http://localhost:8080/v1")
        if "@" in parts.netloc:
            raise ValueError("put the credentials in llm.api_key")
        return url

    @model_validator(mode="after")
    def _has_both_prices(self) -> Self:
        if (self.input_usd_per_million is None) != (self.output_usd_per_million is None):
            raise ValueError("set both input_usd_per_million and output_usd_per_million, or neither")
        return self


class Judge(Section):
    """A pass/fail question to ask of conversations. A scope field that is left out matches all."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    question: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]
    sample_rate: float = Field(default=1.0, ge=0, le=1)
    organization: str | None = None
    project: str | None = None
    runtime_group: str | None = None
    environment: str | None = None
