"""`tracelake demo`."""

import os
import shlex
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from tracelake.cli.options import say
from tracelake.cli.pipeline import open_workspace, run_jobs
from tracelake.errors import TracelakeError

app = typer.Typer()


@app.command()
def demo(
    lake: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER", help="A new folder for the demo's lake.", show_default="./tracelake-demo/lake"
        ),
    ] = None,
) -> None:
    """Make three weeks of made-up traces in a new folder, and find their patterns."""
    from tracelake.cli.patterns import print_patterns
    from tracelake.demo.traffic import write_demo

    if lake and ("://" in lake or any(Path(lake).expanduser().glob("*"))):
        raise TracelakeError(f"The demo writes only to a new or empty folder, and {lake} is not one.")
    # Your settings could send made-up traffic to a paid model or a real webhook.
    for name in [name for name in os.environ if name.upper().startswith("TRACELAKE_")]:
        del os.environ[name]
    os.environ["TRACELAKE_CONFIG"] = os.devnull

    folders = (Path("tracelake-demo" if number == 1 else f"tracelake-demo-{number}") for number in count(1))
    folder = next(folder for folder in folders if not folder.exists())
    lake = lake or str(folder / "lake")
    say(f"Writing three weeks of a made-up support agent's traces to {folder / 'inbox'}")
    story = write_demo(folder / "inbox", datetime.now(UTC))
    workspace = open_workspace(lake, str(folder / "inbox"), None, reads_inbox=True)
    run_jobs(workspace, "tick", "recluster")
    print()
    print_patterns(workspace.settings(), limit=10)

    tracelake = "uv run tracelake" if "UV_RUN_RECURSION_DEPTH" in os.environ else "tracelake"
    where = f"--lake {shlex.quote(lake)}"
    print(
        f"\nCommit {story.bad_commit} went out on {story.deployed_at:%Y-%m-%d} and broke something. Try:\n"
        f"  {tracelake} compare {story.good_commit} {story.bad_commit} {where}\n"
        f"  {tracelake} patterns show ID {where}\n"
        f"Or open it in your browser, at the link that this prints:\n"
        f"  {tracelake} serve {where}"
    )
