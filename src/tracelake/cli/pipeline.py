"""The commands that run the pipeline."""

from typing import TYPE_CHECKING, Annotated

import typer

from tracelake.cli.options import InboxOption, LakeOption, NowOption, say

if TYPE_CHECKING:
    from tracelake.assets.workspace import Workspace

app = typer.Typer()

StartOption = Annotated[str, typer.Option(help="The first day or moment, such as 2026-06-01.")]
EndOption = Annotated[str, typer.Option(help="The first day or moment to leave alone.")]


@app.command()
def run(lake: LakeOption = None, inbox: InboxOption = None, now: NowOption = None) -> None:
    """Do everything: tick, then recluster."""
    from tracelake.cli.patterns import print_patterns

    workspace = open_workspace(lake, inbox, now, reads_inbox=True)
    run_jobs(workspace, "tick", "recluster")
    print()
    print_patterns(workspace.settings(), limit=10)


@app.command()
def land(lake: LakeOption = None, inbox: InboxOption = None, now: NowOption = None) -> None:
    """Land new inbox files in the lake, and no more."""
    run_jobs(open_workspace(lake, inbox, now, reads_inbox=True), "land")


@app.command()
def tick(lake: LakeOption = None, inbox: InboxOption = None, now: NowOption = None) -> None:
    """The 10-minute job: land, sessionize, observe, assign to patterns, check for spikes."""
    run_jobs(open_workspace(lake, inbox, now, reads_inbox=True), "tick")


@app.command()
def recluster(lake: LakeOption = None, inbox: InboxOption = None, now: NowOption = None) -> None:
    """The nightly job: find patterns afresh, then tidy the lake."""
    run_jobs(open_workspace(lake, inbox, now, reads_inbox=False), "recluster")


@app.command()
def backfill(start: StartOption, end: EndOption, lake: LakeOption = None, now: NowOption = None) -> None:
    """Fill in a period's missing segments, observations, verdicts and assignments."""
    from tracelake.assets.stage import PERIOD_TAG
    from tracelake.times import parse_period

    period = "/".join(time.isoformat() for time in parse_period(start, end))
    run_jobs(open_workspace(lake, None, now, reads_inbox=False), "backfill", tags={PERIOD_TAG: period})


@app.command()
def reobserve(start: StartOption, end: EndOption, lake: LakeOption = None, now: NowOption = None) -> None:
    """Observe a period again with the observer now in the settings, superseding what changes."""
    from tracelake.cli.jobs import execute

    workspace = open_workspace(lake, None, now, reads_inbox=False)
    result = execute(workspace, "reobserve", {"queue_segments": {"config": {"start": start, "end": end}}})
    say(f"Observing {result.output_for_node('queue_segments')['queued']:,} segments again.")
    backfill(start, end, lake, now)


def open_workspace(lake: str | None, inbox: str | None, now: str | None, *, reads_inbox: bool) -> Workspace:
    """Checks what can be checked before Dagster loads, and before a mistyped path becomes a new lake."""
    from tracelake.ingest.inbox import Inbox, check_locations
    from tracelake.lake import Lake
    from tracelake.settings import load_settings
    from tracelake.times import read_clock

    read_clock(now)
    settings = load_settings(lake=lake, inbox=inbox)
    if reads_inbox:
        check_locations(settings)
        Inbox(settings.inbox)
    else:
        Lake(settings.lake)

    from tracelake.cli.jobs import TerminalWorkspace

    return TerminalWorkspace(lake=lake, inbox=inbox, now=now)


def run_jobs(workspace: Workspace, *jobs: str, tags: dict[str, str] | None = None) -> None:
    from tracelake.cli.jobs import run_stages
    from tracelake.cli.summary import print_summary

    for job in jobs:
        reports, failed_checks = run_stages(workspace, job, tags)
        print_summary(workspace.open(), reports)
        for problem in failed_checks:
            say(f"Warning: {problem}")
