from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of tracelake.toml. A misspelt key is an error, never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)
