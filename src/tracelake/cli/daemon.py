"""`tracelake dagster`."""

import os
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from tracelake.cli.options import InboxOption, LakeOption, say

app = typer.Typer()


@app.command()
def dagster(
    lake: LakeOption = None,
    inbox: InboxOption = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The UI's port on 127.0.0.1.")] = 3000,
) -> None:
    """Start the Dagster UI and daemon, with the schedules on."""
    from tracelake.ingest.inbox import Inbox, check_locations
    from tracelake.lake import Lake
    from tracelake.settings import load_settings

    settings = load_settings(lake=lake, inbox=inbox)
    check_locations(settings)
    home = Path(os.environ.get("DAGSTER_HOME") or settings.dagster.home).expanduser().resolve()
    os.environ |= {
        "TRACELAKE_INBOX": Inbox(settings.inbox).uri,
        "TRACELAKE_LAKE": Lake(settings.lake, create=True).uri,
        "DAGSTER_HOME": str(home),
        "DAGSTER_DISABLE_TELEMETRY": "1",
    }
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").exists():
        (home / "dagster.yaml").write_bytes(
            (files("tracelake.dagster_project") / "dagster.yaml").read_bytes()
        )
    say(f"Dagster is starting at http://127.0.0.1:{port}, and keeps its state in {home}")
    command = [
        "dagster",
        "dev",
        "-m",
        "tracelake.dagster_project.definitions",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    os.execv(sys.executable, [sys.executable, "-m", *command])
