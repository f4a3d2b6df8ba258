"""`tracelake rejects`."""

import typer

from tracelake.cli.options import InboxOption, JsonOption, LakeOption, NowOption, printable
from tracelake.cli.pipeline import open_workspace

app = typer.Typer(name="rejects", help="Records and files that could not be landed.", no_args_is_help=True)


@app.command("list")
def list_rejects(lake: LakeOption = None, as_json: JsonOption = False) -> None:
    """Each reject's file, line and reason. --json adds its text."""
    from tracelake.lake import Lake
    from tracelake.lake.tables.inbox import REJECTS
    from tracelake.settings import load_settings

    rejects = Lake(load_settings(lake=lake).lake).published().scan(REJECTS).sort("file", "line")
    if as_json:
        print(rejects.collect().write_ndjson(), end="")
        return
    for file, line, reason in rejects.select("file", "line", "reason").collect().iter_rows():
        print(printable(f"{file}{f':{line}' if line else ''}: {reason}"))


@app.command()
def retry(lake: LakeOption = None, inbox: InboxOption = None, now: NowOption = None) -> None:
    """Read them again, after a change of settings or an upgrade."""
    from tracelake.cli.jobs import execute
    from tracelake.cli.summary import print_summary

    workspace = open_workspace(lake, inbox, now, reads_inbox=True)
    report = execute(workspace, "retry_rejects").output_for_node("land_rejects")
    print_summary(workspace.open(), {"landing": report})
