from typing import Literal

from pydantic import Field, HttpUrl, PositiveInt, SecretStr

from tracelake.settings.section import Section

DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"


class PatternSettings(Section):
    """How observations become patterns."""

    window_days: int = Field(default=30, ge=1, le=36_500)
    min_observations: PositiveInt = 10
    method: Literal["graph", "umap"] = "graph"
    embedding_model: str = Field(default=DEFAULT_EMBEDDING_MODEL, min_length=1)
    embedding_url: HttpUrl | None = None
    embedding_api_key: SecretStr | None = None
    llm_names: bool = True
