from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from tracelake.settings.section import Section


class AlertSettings(Section):
    """What counts as a spike, and who is told."""

    webhook_url: SecretStr | None = None
    """Gets one POST for each alert. It is a secret because chat services put their token in it."""
    min_ratio: float = Field(default=2, ge=1, allow_inf_nan=False)
    """How many times its usual odds a rate must reach."""
    min_conversations: int = Field(default=3, ge=1)
    ignore: tuple[str, ...] = ()
    """Signals that never alert, such as `tool:run_tests` or `unassigned:*`."""

    @field_validator("webhook_url")
    @classmethod
    def _is_http(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None:
            parts = urlsplit(url.get_secret_value())
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError("give a URL that starts with https:// or http://")
        return url
