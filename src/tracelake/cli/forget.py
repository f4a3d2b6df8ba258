"""`tracelake forget`."""

import sys
from typing import Annotated

import typer

from tracelake.cli.options import LakeOption, OrganizationOption, ProjectOption, printable, say
from tracelake.errors import TracelakeError

app = typer.Typer()


@app.command()
def forget(
    user: Annotated[str | None, typer.Option(metavar="ID", help="Erase this user's conversations.")] = None,
    conversation: Annotated[str | None, typer.Option(metavar="ID", help="Erase this conversation.")] = None,
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Erase after the preview, without asking.")
    ] = False,
) -> None:
    """Erase a user or a conversation from every table and every old file. Previews first."""
    from tracelake.erasure import forget as erasing
    from tracelake.lake import Lake
    from tracelake.query.scope import Scope
    from tracelake.settings import load_settings
    from tracelake.times import read_clock

    given = {column: id for column, id in (("user_id", user), ("conversation_id", conversation)) if id}
    if len(given) != 1:
        raise TracelakeError("Give either --user or --conversation.")
    subject = erasing.Subject(*given.popitem(), Scope(organization, project))
    target = Lake(load_settings(lake=lake).lake)
    found = erasing.preview(target, subject)
    if not found.rows and not erasing.was_forgotten(target, subject):
        raise TracelakeError(f"The lake holds nothing of {subject.id}. Check the id and the project.")
    print("This erases:" if found.rows else "Their rows are gone already. This clears any old files.")
    for table, rows in found.rows.items():
        print(f"  {rows.height:>8,} from {table.name}")
    print("It also clears their embeddings, pattern names drawn from their words, and the lake's history.")
    if found.inbox_files:
        print("tracelake never changes the inbox. These files brought their traces, and are yours to clean:")
        print(printable("\n".join(f"  {file}" for file in found.inbox_files)))
    if not (yes or (sys.stdin.isatty() and typer.confirm("Erase for good?", err=True))):
        say("Nothing was erased. Add --yes to erase.")
        raise typer.Exit(1)
    erasing.forget(target, subject, read_clock(None))
    print("Erased. Their traces will not be landed again.")
