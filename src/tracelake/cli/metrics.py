"""`tracelake metrics`."""

import json
from typing import Annotated

import typer

import tracelake
from tracelake.cli.columns import print_table
from tracelake.cli.options import JsonOption, LakeOption, OrganizationOption, ProjectOption, say
from tracelake.errors import TracelakeError

app = typer.Typer(name="metrics", help="Counts, sums and percentiles over a window.", no_args_is_help=True)


@app.command()
def query(
    file: Annotated[typer.FileBinaryRead, typer.Argument(metavar="FILE", help="A JSON request. - is stdin.")],
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
    _: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """Run one metrics request, and print the response as JSON."""
    from tracelake.query.metrics.request import MAX_REQUEST_BYTES

    reader = tracelake.open(lake, organization=organization, project=project)
    answer = reader.metrics(file.read(MAX_REQUEST_BYTES + 1))
    print(json.dumps(answer.to_dict(), indent=2))
    if answer.truncated:
        say("A limit cut the answer short: see config.row_limit and config.series_limit.")


@app.command()
def fields(
    view: Annotated[str | None, typer.Argument(help="Only this view.")] = None,
    as_json: JsonOption = False,
    _: Annotated[str | None, typer.Option("--lake", hidden=True)] = None,
) -> None:
    """List the fields that a request may name."""
    from tracelake.query.errors import suggest
    from tracelake.query.fields import describe_views

    views = describe_views()
    if view is not None and view not in views:
        raise TracelakeError(f"There is no view {view!r}. {suggest(view, views)}")
    views = {name: described for name, described in views.items() if view in (None, name)}
    if as_json:
        print(json.dumps({"views": views}, indent=2))
        return
    for name, described in views.items():
        print(f"{name}: {described['grain']}")
        print_table(described["fields"])
        print()
