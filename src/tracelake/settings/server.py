from pydantic import Field, SecretStr, field_validator

from tracelake.settings.section import Section


class ScopedToken(Section):
    """A token that sees one project."""

    token: SecretStr = Field(min_length=1)
    organization: str = Field(default="default", min_length=1)
    project: str = Field(min_length=1)


class ServerSettings(Section):
    """Who may read what through `tracelake serve`, and how much one read may cost."""

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8000, ge=0, le=65535)
    tokens: tuple[ScopedToken, ...] = ()
    query_seconds: float = Field(default=25, ge=0.001, le=86_400)
    query_memory_mb: int = Field(default=4096, ge=1, le=10_000_000)

    @field_validator("tokens")
    @classmethod
    def _each_has_one_scope(cls, tokens: tuple[ScopedToken, ...]) -> tuple[ScopedToken, ...]:
        if len({entry.token.get_secret_value() for entry in tokens}) < len(tokens):
            raise ValueError("the same token is listed twice")
        return tokens
