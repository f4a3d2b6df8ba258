"""One request to Anthropic, OpenAI or a compatible server, and what its failure means."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from pydantic_ai import ModelRequest, SystemPromptPart, ToolDefinition, UserPromptPart
from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition

from tracelake.models.replies import Failure, Reply
from tracelake.settings.observing import LlmSettings

_CUT_OFF = "The model's answer was cut off. Raise llm.max_output_tokens"
_REFUSED = "The model refused to answer"

# Reasons are our own words, because a provider's may quote the prompt or the key. The first match counts.
_FAILURES: tuple[tuple[type[Exception] | tuple[type[Exception], ...], Failure], ...] = (
    (
        errors.ModelAuthenticationError,
        Failure("The provider refused the API key. Check llm.api_key (TRACELAKE_LLM__API_KEY)", stop=True),
    ),
    (
        errors.ModelNotFoundError,
        Failure("The provider has no such model. Check llm.model and llm.base_url", stop=True),
    ),
    (errors.ModelQuotaExceededError, Failure("The provider account is out of credit or quota", stop=True)),
    (
        errors.ModelRateLimitError,
        Failure("The provider is limiting the rate of calls. Lower llm.concurrency", retry=True),
    ),
    (
        (TimeoutError, errors.ModelTimeoutError, errors.ModelRequestTimeout),
        Failure("The model did not answer in time. Raise llm.timeout_seconds", blame=True, billed=True),
    ),
    (
        errors.ModelConnectionError,
        Failure("Cannot reach the provider. Check llm.base_url and the network", retry=True, billed=True),
    ),
    (errors.ModelUnavailableError, Failure("The provider is unavailable", retry=True)),
    (errors.ModelServerError, Failure("The provider had an internal error", retry=True, blame=True)),
    (
        errors.ModelContextWindowExceededError,
        Failure("The prompt is too long for the model. Lower llm.max_transcript_characters", blame=True),
    ),
    (errors.ContentFilterError, Failure(_REFUSED, blame=True, billed=True)),
    (errors.ModelHTTPError, Failure("The provider rejected the request", blame=True)),
)


@dataclass(frozen=True)
class Provider:
    settings: LlmSettings
    model: Model

    async def send(self, instructions: str, text: str, schema: dict[str, Any]) -> Reply | Failure:
        """Exactly one HTTP request, so that the budget can count them."""
        try:
            async with asyncio.timeout(self.settings.timeout_seconds):
                response = await model_request(
                    self.model,
                    [ModelRequest([SystemPromptPart(instructions), UserPromptPart(text)])],
                    model_settings={
                        "max_tokens": self.settings.max_output_tokens,
                        "timeout": self.settings.timeout_seconds,
                    },
                    model_request_parameters=self._demand(schema),
                    instrument=False,
                )
        except Exception as error:
            return _explain(error)
        calls = response.tool_calls
        return Reply(
            calls[0].args_as_json_str() if calls else response.text or "",
            response.usage.input_tokens,
            response.usage.output_tokens,
            {"length": _CUT_OFF, "content_filter": _REFUSED}.get(response.finish_reason or ""),
        )

    def _demand(self, schema: dict[str, Any]) -> ModelRequestParameters:
        if not self.model.profile.get("supports_json_schema_output"):
            tool = ToolDefinition(name="answer", parameters_json_schema=schema, kind="output")
            return ModelRequestParameters(output_mode="tool", output_tools=[tool], allow_text_output=False)
        # Strict mode drops length limits, which a local server enforces and a small model needs.
        strict = None if self.settings.base_url and self.model.system == "openai" else True
        answer = OutputObjectDefinition(schema, name="answer", strict=strict)
        return ModelRequestParameters(output_mode="native", output_object=answer)


def find_api_key(settings: LlmSettings) -> str | None:
    """A provider's own variable is never sent to another server that `base_url` names."""
    if settings.api_key:
        return settings.api_key.get_secret_value().strip()
    if settings.base_url:
        return "none"
    return os.environ.get(f"{str(settings.model).partition(':')[0].upper()}_API_KEY", "").strip() or None


@asynccontextmanager
async def connect(settings: LlmSettings) -> AsyncIterator[Provider]:
    api, _, name = str(settings.model).partition(":")
    options: dict[str, Any] = {
        "api_key": find_api_key(settings),
        "base_url": settings.base_url,
        "max_retries": 0,
    }
    if api == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        client: Any = AsyncAnthropic(**options)
        model: Model = AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))
    else:
        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        client = AsyncOpenAI(**options)
        model = OpenAIChatModel(name, provider=OpenAIProvider(openai_client=client))
    # At DEBUG the SDKs log each prompt.
    logging.getLogger(api).setLevel(logging.WARNING)
    async with client:
        yield Provider(settings, model)


def _explain(error: Exception) -> Failure:
    unforeseen = Failure(f"The call failed with {type(error).__name__}", blame=True, billed=True)
    failure = next((failure for kinds, failure in _FAILURES if isinstance(error, kinds)), unforeseen)
    if isinstance(error, errors.ModelHTTPError):
        reason = f"{failure.reason} (HTTP {error.status_code})"
        return failure._replace(reason=reason, wait_seconds=error.retry_after or 0)
    return failure._replace(sent=False, billed=False) if _never_connected(error) else failure


def _never_connected(error: BaseException | None) -> bool:
    # By name, since the SDKs are free to swap their HTTP library.
    while error is not None and type(error).__name__ not in ("ConnectError", "ConnectTimeout"):
        error = error.__cause__
    return error is not None
