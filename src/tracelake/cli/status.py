"""`tracelake status`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from tracelake.cli.options import (
    JsonOption,
    LakeOption,
    NowOption,
    OrganizationOption,
    ProjectOption,
    printable,
)

if TYPE_CHECKING:
    from tracelake.query.status import LakeStatus

app = typer.Typer()


@app.command()
def status(
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
    now: NowOption = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 if something needs attention.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Freshness, and what is open, pending, rejected or failed."""
    import msgspec

    from tracelake.lake import Lake
    from tracelake.query.scope import Scope
    from tracelake.query.status import lake_status
    from tracelake.settings import load_settings
    from tracelake.times import read_clock

    settings = load_settings(lake=lake)
    state = lake_status(Lake(settings.lake), settings.feed, read_clock(now), Scope(organization, project))
    print(msgspec.json.encode(state).decode() if as_json else printable("\n".join(_describe(state))))
    if check and state.problems:
        raise typer.Exit(1)


def _describe(state: LakeStatus) -> Iterator[str]:
    ran = {f"last {name}": job.succeeded_at for name, job in state.jobs.items()}
    times = {
        "newest activity": state.newest_activity_at,
        **{name: time for name, time in ran.items() if time},
    }
    facts = {
        "lake": state.lake,
        **{name: f"{time:%Y-%m-%d %H:%M:%S} UTC" if time else "none yet" for name, time in times.items()},
        **{name.replace("_", " "): f"{number:,}" for name, number in state.counts.items()},
    }
    if spent := state.llm_today:
        facts["model use today"] = f"{spent['call_count']:,} calls, ${spent['cost_usd']:,.2f}"
    yield from (f"{name.capitalize():<19}{value}" for name, value in facts.items())
    yield ""
    for waiting in state.backlog:
        yield f"{waiting.state.capitalize()} {waiting.what}: {waiting.count:,}. {waiting.reason.rstrip('.')}."
    if not state.backlog:
        yield "Nothing is open, pending, rejected or failed."
    yield from (f"Spike: {spike}" for spike in state.spikes)
    yield from (f"Problem: {problem}" for problem in state.problems)
