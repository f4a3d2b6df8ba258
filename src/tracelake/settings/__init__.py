"""Typed settings. Flags beat TRACELAKE_* variables, which beat tracelake.toml."""

import os
import tomllib
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, model_validator
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from tracelake.errors import TracelakeError
from tracelake.settings.alerts import AlertSettings
from tracelake.settings.ingest import IngestSettings
from tracelake.settings.observing import Judge, LlmSettings, ObserverSettings
from tracelake.settings.patterns import PatternSettings
from tracelake.settings.section import Section
from tracelake.settings.server import ServerSettings


class FeedSettings(Section):
    """When the flow of files counts as broken."""

    max_reject_share: float = Field(default=0.1, ge=0, le=1)
    max_silence_hours: PositiveFloat | None = None


class DagsterSettings(Section):
    home: Path = Path(".tracelake/dagster")
    first_day: date = date(2025, 1, 1)
    tick_cron: str = "*/10 * * * *"
    nightly_cron: str = "5 2 * * *"
    keep_runs_days: PositiveInt = 7
    celery_broker: SecretStr | None = None
    redeliver_seconds: PositiveInt = 600
    shards: int = Field(default=1, ge=1, le=1024)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TRACELAKE_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
    )

    lake: str = Field(default="./lake", min_length=1)
    inbox: str = Field(default="./inbox", min_length=1)
    history_days: PositiveInt = 35
    retention_days: PositiveInt | None = None
    token: SecretStr | None = None
    feed: FeedSettings = FeedSettings()
    ingest: IngestSettings = IngestSettings()
    observer: ObserverSettings = ObserverSettings()
    llm: LlmSettings = LlmSettings()
    judges: tuple[Judge, ...] = ()
    patterns: PatternSettings = PatternSettings()
    alerts: AlertSettings = AlertSettings()
    server: ServerSettings = ServerSettings()
    dagster: DagsterSettings = DagsterSettings()

    @model_validator(mode="after")
    def _check_language_model(self) -> Self:
        if self.llm.model is None and (self.observer.kind != "local" or self.judges):
            raise ValueError("llm.model: needed by judges, and by any observer.kind but local")
        if len({judge.name for judge in self.judges}) < len(self.judges):
            raise ValueError("judges: two have the same name")
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, InitSettingsSource(settings_cls, _read_settings_file())


def _read_settings_file() -> dict[str, Any]:
    named = os.environ.get("TRACELAKE_CONFIG")
    path = Path(named or "tracelake.toml")
    if not named and not path.exists():
        return {}
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise TracelakeError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise TracelakeError(f"Cannot read {path}: {error}") from error


def load_settings(**flags: Any) -> Settings:
    """Settings with `flags` on top. A flag of None was not given."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except SettingsError as error:
        raise TracelakeError(f"Invalid settings: {error}") from error
    except ValidationError as error:
        raise TracelakeError(f"Invalid settings. {'; '.join(map(_describe, error.errors()))}") from error


def _describe(problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    message = "no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
    return f"{key}: {message}".removeprefix(": ").replace("Value error, ", "")
