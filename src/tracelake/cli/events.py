"""`tracelake events`."""

from typing import Annotated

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
from tracelake.cli.options import JsonOption, LakeOption, NowOption, OrganizationOption, ProjectOption, say

app = typer.Typer(
    name="events", help="Observations, patterns, feedback and judgements.", no_args_is_help=True
)

_COLUMNS = {
    "observations": ("conversation_id", "lens", "severity", "summary"),
    "pattern_states": ("id", "lens", "status", "name"),
    "assignments": ("observation_id", "pattern_id", "method", "score"),
    "clustering_runs": ("project", "runtime_group", "lens", "status", "observation_count", "pattern_count"),
    "feedback": ("conversation_id", "name", "value", "comments"),
    "judgements": ("conversation_id", "judge_id", "result", "reasoning"),
}


@app.command("list")
def list_command(
    context: typer.Context,
    event_name: Annotated[
        str,
        typer.Option(
            help="introspection.observation, .pattern, .pattern.assignment, .observation_clustering.run, "
            ".feedback or .judgement."
        ),
    ],
    lookback: LookbackOption = None,
    start: StartOption = None,
    end: EndOption = None,
    limit: LimitOption = None,
    sort: Annotated[
        str | None, typer.Option(help="For patterns: updated_at, created_at or last_detected_at.")
    ] = None,
    direction: DirectionOption = None,
    as_json: JsonOption = False,
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
    now: NowOption = None,
    lens: FilterOption = None,
    label: FilterOption = None,
    severities: Annotated[
        list[str] | None,
        typer.Option("--severity", "--severities", help="Repeatable.", rich_help_panel="Filters"),
    ] = None,
    pattern_id: FilterOption = None,
    status: FilterOption = None,
    judge_id: FilterOption = None,
    conversation_ids: Annotated[
        list[str] | None,
        typer.Option(
            "--conversation-id", "--conversation-ids", help="Repeatable.", rich_help_panel="Filters"
        ),
    ] = None,
    event_id: RepeatedFilterOption = None,
    trace_id: FilterOption = None,
    span_id: FilterOption = None,
    runtime_group: FilterOption = None,
    runtime_group_id: FilterOption = None,
    recipe_git_commit_sha: FilterOption = None,
    environment: FilterOption = None,
    experiment: FilterOption = None,
    service_name: FilterOption = None,
    owner_key: FilterOption = None,
    include_superseded: Annotated[
        bool,
        typer.Option(
            "--include-superseded", help="Observations that were replaced, too.", rich_help_panel="Filters"
        ),
    ] = False,
    runtime_group_unattributed: Annotated[
        bool,
        typer.Option(
            "--runtime-group-unattributed",
            help="Only observations with no runtime group.",
            rich_help_panel="Filters",
        ),
    ] = False,
) -> None:
    """List one family of events, newest first. With --json, every match, one a line."""
    from tracelake.query.events import EventFilters, event_coverage, event_records, list_events
    from tracelake.query.windows import including_end, parse_window
    from tracelake.times import read_clock

    filters = EventFilters.parse(given_filters(context.params, EventFilters.model_fields))
    window = including_end(parse_window(lookback, start, end, now=read_clock(now)))
    listing = list_events(filters, window)
    reader = tracelake.open(lake, organization=organization, project=project).pinned()
    if as_json:
        print_lines(reader, listing, limit, event_records)
    else:
        columns = _COLUMNS[filters.family.view] if filters.family.stored else ()
        print_first_rows(reader, listing, limit, ("timestamp", *columns), "events")
    coverage = reader.read(event_coverage, filters, window)
    if coverage and coverage.pending_conversations:
        say(
            f"Conversations analysed: {coverage.analysed_conversations:,}. "
            f"Not analysed yet: {coverage.pending_conversations:,}; `tracelake status` says why."
        )


@app.command()
def get(
    event_id: Annotated[str, typer.Argument(metavar="ID")],
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
) -> None:
    """Print one event of any family as JSON."""
    print_json(tracelake.open(lake, organization=organization, project=project).event(event_id))
