"""`tracelake serve`."""

from typing import Annotated

import typer

from tracelake.cli.options import InboxOption, LakeOption, say

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="0 picks a free one.", show_default="8000")
    ] = None,
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    lake: LakeOption = None,
    inbox: InboxOption = None,
) -> None:
    """Serve the web page and the HTTP API."""
    from tracelake.settings import load_settings
    from tracelake.web.server import run_server

    address = {name: value for name, value in (("host", host), ("port", port)) if value is not None}
    run_server(load_settings(lake=lake, inbox=inbox, server=address), announce=say)
