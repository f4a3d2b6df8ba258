"""`tracelake conversations`."""

import sys
from typing import Annotated, Literal

import typer

import tracelake
from tracelake.cli.columns import print_json
from tracelake.cli.listing import (
    DirectionOption,
    EndOption,
    FilterOption,
    LimitOption,
    LookbackOption,
    RepeatedFilterOption,
    StartOption,
    given_filters,
    print_first_rows,
    print_lines,
)
from tracelake.cli.options import JsonOption, LakeOption, NowOption, OrganizationOption, ProjectOption
from tracelake.errors import TracelakeError

app = typer.Typer(name="conversations", help="Find, replay and export conversations.", no_args_is_help=True)

IdArgument = Annotated[
    str, typer.Argument(metavar="ID", help="The conversation's id: the traces' sessionId.")
]


@app.command("list")
def list_command(
    context: typer.Context,
    lookback: LookbackOption = None,
    start: StartOption = None,
    end: EndOption = None,
    limit: LimitOption = None,
    sort: Annotated[
        str | None, typer.Option(help="created (default), duration, turns, tokens or cost.")
    ] = None,
    direction: DirectionOption = None,
    as_json: JsonOption = False,
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
    now: NowOption = None,
    resolution: FilterOption = None,
    sentiment: FilterOption = None,
    status: FilterOption = None,
    model: FilterOption = None,
    agent_name: FilterOption = None,
    trace_id: FilterOption = None,
    runtime_group: FilterOption = None,
    recipe_git_commit_sha: FilterOption = None,
    environment: FilterOption = None,
    experiment: FilterOption = None,
    service_name: FilterOption = None,
    owner_key: FilterOption = None,
    metadata: RepeatedFilterOption = None,
) -> None:
    """List conversations, newest first. With --json, every match, one a line."""
    from tracelake.query.conversations import ConversationFilters, conversation_records, list_conversations
    from tracelake.query.windows import including_end, parse_window
    from tracelake.times import read_clock

    filters = ConversationFilters.parse(given_filters(context.params, ConversationFilters.model_fields))
    listing = list_conversations(
        filters, including_end(parse_window(lookback, start, end, now=read_clock(now)))
    )
    reader = tracelake.open(lake, organization=organization, project=project)
    if as_json:
        print_lines(reader, listing, limit, conversation_records)
    else:
        columns = ("started_at", "conversation_id", "project", "analysis_status", "resolution", "title")
        print_first_rows(reader, listing, limit, columns, "conversations")


@app.command()
def show(
    conversation_id: IdArgument,
    full: Annotated[bool, typer.Option("--full", help="Cut nothing, and show system prompts.")] = False,
    as_json: JsonOption = False,
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
) -> None:
    """Replay a conversation, with each observation beside its evidence."""
    replay = tracelake.open(lake, organization=organization, project=project).conversation(conversation_id)
    if as_json:
        print_json(replay.to_dict())
    else:
        from tracelake.cli.replay import print_replay

        print_replay(replay, full=full)


@app.command()
def export(
    conversation_id: IdArgument,
    form: Annotated[Literal["json", "trajectory", "arrow"], typer.Option("--format")] = "json",
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
) -> None:
    """Write a whole conversation to stdout: as items, a trajectory or an Arrow stream."""
    import json

    from tracelake.query.item_reads import export_conversation
    from tracelake.query.items import ItemFilters

    if form == "arrow" and sys.stdout.isatty():
        raise TracelakeError("Arrow is binary. Send it to a file with >.")
    reader = tracelake.open(lake, organization=organization, project=project)
    content = reader.read(export_conversation, conversation_id, form, ItemFilters())
    if form == "arrow":
        sys.stdout.buffer.write(content)
    else:
        print_json(json.loads(content))
