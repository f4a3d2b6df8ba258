"""`tracelake patterns`: what keeps happening, and corrections to it."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracelake.cli.columns import print_json
from tracelake.cli.listing import LookbackOption
from tracelake.cli.options import JsonOption, LakeOption, OrganizationOption, ProjectOption, say
from tracelake.cli.pattern_views import print_detail, print_list

if TYPE_CHECKING:
    from tracelake.lake import Lake
    from tracelake.settings import Settings

app = typer.Typer(name="patterns", help="What keeps happening, and corrections to it.", no_args_is_help=True)

PatternId = Annotated[str, typer.Argument(metavar="ID", help="A pattern's id, or just its first characters.")]
StartOption = Annotated[str | None, typer.Option(metavar="TIMESTAMP", help="Count from this time.")]
EndOption = Annotated[str | None, typer.Option(metavar="TIMESTAMP", help="Count up to this time.")]
RuntimeGroupOption = Annotated[str | None, typer.Option(help="Only this runtime group.")]
EnvironmentOption = Annotated[str | None, typer.Option(help="Only this environment.")]

_SCREENFUL = 40


def print_patterns(settings: Settings, limit: int = 10) -> None:
    """The top of the list, for the end of a run."""
    from tracelake.lake import Lake
    from tracelake.query.scope import EVERYTHING
    from tracelake.query.trends import list_patterns

    print_list(list_patterns(Lake(settings.lake).published(), EVERYTHING), limit)


@app.command("list")
def list_command(
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
    lens: Annotated[str | None, typer.Option(help="Only this lens, such as agent_struggle.")] = None,
    runtime_group: RuntimeGroupOption = None,
    environment: EnvironmentOption = None,
    lookback: LookbackOption = None,
    start: StartOption = None,
    end: EndOption = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Only the first few.", show_default="40 in a terminal, else all")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every pattern, muted and retired too.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Patterns with their counts and trends, the most pressing first."""
    import sys

    from tracelake.query.scope import Scope
    from tracelake.query.trends import list_patterns
    from tracelake.query.windows import parse_window

    found = list_patterns(
        open_lake(lake).published(),
        Scope(organization, project),
        parse_window(lookback, start, end),
        lens=lens,
        runtime_group=runtime_group,
        environment=environment,
        everything=everything,
    )
    if not as_json:
        return print_list(found, limit or (_SCREENFUL if sys.stdout.isatty() and not everything else None))
    for row in found.patterns.slice(0, limit).iter_rows(named=True):
        print_json(row)
    for note in found.notes:
        say(note)
    return None


@app.command()
def show(
    pattern_id: PatternId,
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
    environment: EnvironmentOption = None,
    lookback: LookbackOption = None,
    start: StartOption = None,
    end: EndOption = None,
    limit: Annotated[int, typer.Option(min=0, help="How many observations to list.")] = 10,
    as_json: JsonOption = False,
) -> None:
    """One pattern: its trend, the version that it came with, and its conversations."""
    from tracelake.query.scope import Scope
    from tracelake.query.trends import show_pattern
    from tracelake.query.windows import parse_window

    detail = show_pattern(
        open_lake(lake).published(),
        Scope(organization, project),
        pattern_id,
        parse_window(lookback, start, end),
        environment=environment,
        limit=limit,
    )
    if as_json:
        print_json(asdict(detail))
    else:
        print_detail(detail, lake)


@app.command()
def rename(
    pattern_id: PatternId,
    name: Annotated[str, typer.Argument(help="The new name.")],
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
) -> None:
    """Gives a pattern a name that later runs keep."""
    from tracelake.patterns import corrections

    opened, [pattern] = _find(lake, organization, project, pattern_id)
    corrections.rename(opened, pattern["pattern_id"], name, datetime.now(UTC))
    say(f'Renamed "{pattern["name"]}" to "{name}".')


@app.command()
def merge(
    source: Annotated[str, typer.Argument(help="The id of the pattern that goes.")],
    target: Annotated[str, typer.Argument(help="The id of the pattern that takes its observations.")],
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
) -> None:
    """Merges one pattern into another, for good."""
    from tracelake.patterns import corrections

    opened, [goes, stays] = _find(lake, organization, project, source, target)
    corrections.merge(opened, goes["pattern_id"], stays["pattern_id"], datetime.now(UTC))
    say(f'Merged "{goes["name"]}" into "{stays["name"]}".')


@app.command()
def mute(
    pattern_id: PatternId,
    undo: Annotated[bool, typer.Option("--undo", help="Unmute it.")] = False,
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
) -> None:
    """Leaves a pattern out of lists, comparisons and alerts. It is still counted."""
    from tracelake.patterns import corrections

    opened, [pattern] = _find(lake, organization, project, pattern_id)
    corrections.mute(opened, pattern["pattern_id"], not undo, datetime.now(UTC))
    say(f'{"Unmuted" if undo else "Muted"} "{pattern["name"]}".')


def open_lake(location: str | None) -> Lake:
    from tracelake.lake import Lake
    from tracelake.settings import load_settings

    return Lake(load_settings(lake=location).lake)


def _find(
    location: str | None, organization: str | None, project: str | None, *ids: str
) -> tuple[Lake, list[dict[str, Any]]]:
    from tracelake.query.scope import Scope
    from tracelake.query.trends import find_pattern

    lake = open_lake(location)
    return lake, [find_pattern(lake.published(), Scope(organization, project), id) for id in ids]
