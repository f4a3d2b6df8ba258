from typing import Annotated

from pydantic import BeforeValidator, Field

from tracelake.settings.section import Section

_Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: (names,) if isinstance(names, str) else names)
]


class AttributeNames(Section):
    """Your own names for these fields, which are tried before the standard ones."""

    conversation_id: _Names = ()
    user_id: _Names = ()
    organization: _Names = ()
    project: _Names = ()
    runtime_group: _Names = ()
    recipe_git_commit_sha: _Names = ()
    environment: _Names = ()
    experiment: _Names = ()


class PathRule(Section):
    """Values for the traces under a prefix of the inbox that do not give their own."""

    prefix: str
    organization: str | None = Field(default=None, min_length=1)
    project: str | None = Field(default=None, min_length=1)
    runtime_group: str | None = Field(default=None, min_length=1)
    recipe_git_commit_sha: str | None = Field(default=None, min_length=1)
    environment: str | None = Field(default=None, min_length=1)
    experiment: str | None = Field(default=None, min_length=1)


class IngestSettings(Section):
    """How records become spans."""

    attributes: AttributeNames = AttributeNames()
    paths: tuple[PathRule, ...] = ()
