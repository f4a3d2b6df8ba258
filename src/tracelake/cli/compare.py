"""`tracelake compare`: what changed between two versions."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracelake.cli.columns import one_line, percent, print_columns, print_json
from tracelake.cli.listing import LookbackOption
from tracelake.cli.options import JsonOption, LakeOption, OrganizationOption, ProjectOption
from tracelake.cli.patterns import (
    EndOption,
    EnvironmentOption,
    RuntimeGroupOption,
    StartOption,
    open_lake,
)

if TYPE_CHECKING:
    from tracelake.query.trends import Comparison

app = typer.Typer()

_LEFT_OUT = {"mixed": "with mixed versions", "unattributed": "unattributed", "not_analysed": "not analysed"}


@app.command("compare")
def compare_command(
    a: Annotated[str, typer.Argument(metavar="A", help="The earlier commit, or its first characters.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The later one.")],
    by: Annotated[
        str,
        typer.Option(help="Or experiment, model, runtime_group, environment, service_name, metadata.KEY."),
    ] = "recipe_git_commit_sha",
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
    runtime_group: RuntimeGroupOption = None,
    environment: EnvironmentOption = None,
    lookback: LookbackOption = None,
    start: StartOption = None,
    end: EndOption = None,
    everything: Annotated[bool, typer.Option("--all", help="Also what did not clearly change.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Which rates changed between two recipe commits."""
    from tracelake.query.scope import Scope
    from tracelake.query.trends import compare
    from tracelake.query.windows import parse_window

    comparisons = compare(
        open_lake(lake).published(),
        Scope(organization, project),
        a,
        b,
        parse_window(lookback, start, end),
        by=by,
        runtime_group=runtime_group,
        environment=environment,
    )
    for number, comparison in enumerate(comparisons):
        if as_json:
            print_json(asdict(comparison))
        else:
            typer.echo("\n" * (number > 0), nl=False)
            _print_comparison(comparison, everything)


def _print_comparison(found: Comparison, everything: bool) -> None:
    place = " / ".join(filter(None, (found.organization, found.project, found.environment)))
    typer.secho(one_line(f"{found.a} (A) against {found.b} (B) in {place}"), bold=True)
    typer.echo(f"A has {found.a_conversations:,} analysed conversations and B has {found.b_conversations:,}.")
    if left_out := [f"{count:,} {_LEFT_OUT[why]}" for why, count in found.left_out.items() if count]:
        typer.echo(f"Left out: {', '.join(left_out)}.")
    shown = found.measures if everything else found.changes
    if shown.height:
        typer.echo()
        several_groups = found.measures["runtime_group"].drop_nulls().n_unique() > 1
        lines = [_line(row, several_groups) for row in shown.iter_rows(named=True)]
        print_columns([["", "A", "B", "95% INTERVAL", "WHAT"], *lines], right=(1, 2, 3))
    unclear = found.measures.height - found.changes.height
    typer.echo(f"\nNo clear change in {unclear:,} of {found.measures.height:,} measures.")
    for note in found.notes:
        typer.echo(note)


def _line(row: dict[str, Any], with_group: bool) -> list[str]:
    unit = row["unit"]
    what = f"{row['pattern_id'][:8]} {row['name']}" if row["pattern_id"] else row["name"]
    if row["kind"] in ("label", "resolution", "sentiment"):
        what = f"{row['kind'].capitalize()}: {row['name'].lower()}"
    if with_group and row["runtime_group"]:
        what += f" [{row['runtime_group']}]"
    adjusted = row["adjusted_difference"]
    if row["verdict"] != "unclear" and adjusted is not None and not row["low"] <= adjusted <= row["high"]:
        what += f" ({_change(adjusted, unit)} at the same mix of intents)"
    interval = f"{_change(row['low'], unit)} to {_change(row['high'], unit)}"
    return [row["verdict"], _level(row["a"], unit), _level(row["b"], unit), interval, what]


def _level(value: float, unit: str) -> str:
    if unit == "share":
        return percent(value)
    if unit == "usd":
        return f"${value:,.{2 if value >= 1 else 4 if value >= 0.001 else 6}f}"
    if unit == "ms":
        return f"{value / 1000:,.1f}s" if value >= 10_000 else f"{value:,.0f}ms"
    return f"{value:,.0f}"


def _change(value: float, unit: str) -> str:
    return ("-" if value < 0 else "+") + (
        f"{abs(value):.1%}" if unit == "share" else _level(abs(value), unit)
    )
