"""Options and output that the commands share."""

import sys
from typing import Annotated

import typer

LakeOption = Annotated[
    str | None,
    typer.Option("--lake", metavar="URI", help="A folder, s3://, gs:// or az://.", show_default="./lake"),
]
InboxOption = Annotated[
    str | None,
    typer.Option("--inbox", metavar="URI", help="Where the trace files are.", show_default="./inbox"),
]
NowOption = Annotated[
    str | None, typer.Option("--now", metavar="TIMESTAMP", help="The clock, such as 2026-06-01T12:00:00Z.")
]
OrganizationOption = Annotated[str | None, typer.Option("--organization", help="Only this organization.")]
ProjectOption = Annotated[str | None, typer.Option("--project", help="Only this project.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_UNPRINTABLE = dict.fromkeys(
    [*range(9), *range(11, 32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)], "\ufffd"
) | {13: ""}


def printable(text: object) -> str:
    """Users' text with no terminal escapes in it. Give it to Rich as `Text`, never as markup."""
    return str(text).translate(_UNPRINTABLE)


def say(message: str) -> None:
    """Progress and remarks go to stderr, so that stdout holds only data."""
    print(printable(message), file=sys.stderr)
