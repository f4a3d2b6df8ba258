"""The pattern list and one pattern's detail, as text."""

import shlex
from typing import TYPE_CHECKING, Any

import typer

from tracelake.cli.columns import highlight, minute, one_line, percent, print_columns, room, sparkline
from tracelake.cli.options import say

if TYPE_CHECKING:
    import polars as pl

    from tracelake.query.trends import PatternDetail, PatternList

_ID_LENGTH = 8
_BARS = 14
_ONE_LINE_EACH_FROM = 150
_PLACE = ("organization", "project", "runtime_group", "environment")


def print_list(found: PatternList, limit: int | None) -> None:
    rows = found.patterns.slice(0, limit).to_dicts()
    # Only what tells the rows apart is worth its room.
    places = ["lens", *(name for name in _PLACE if found.patterns[name].n_unique() > 1)]
    for row in rows:
        row["where"] = ", ".join(row[name] or f"no {name.replace('_', ' ')}" for name in places)
        row["bars"] = sparkline(row["series"], row["series_analysed"], _BARS)
        row["state"] = "muted" if row["muted"] else "retired" if row["status"] == "retired" else row["state"]
    if rows and room() >= _ONE_LINE_EACH_FROM:
        _print_wide(rows)
    elif rows:
        _print_narrow(rows)
    if more := found.patterns.height - len(rows):
        say(f"And {more:,} more: `tracelake patterns list --all`.")
    for note in found.notes:
        say(note)


def _print_wide(rows: list[dict[str, Any]]) -> None:
    lines = [
        [
            *(row["pattern_id"][:_ID_LENGTH], f"{row['conversations']:,}", percent(row["share"])),
            *(row["bars"], row["state"], row["where"], row["name"]),
        ]
        for row in rows
    ]
    print_columns(
        [["ID", "CONVERSATIONS", "SHARE", "TREND", "STATE", "WHERE", "PATTERN"], *lines], right=(1, 2)
    )


def _print_narrow(rows: list[dict[str, Any]]) -> None:
    width = min(room(), 100) - _ID_LENGTH - 2
    typer.secho(f"{'ID':{_ID_LENGTH}}  {_ends('PATTERN', 'CONVERSATIONS  SHARE', width)}", dim=True)
    for row in rows:
        counts = f"{row['conversations']:,} {percent(row['share']):>6}"
        typer.echo(f"{row['pattern_id'][:_ID_LENGTH]}  {_ends(row['name'], counts, width)}")
        trend = f"{row['state']} {row['bars']:>{_BARS}}"
        where = _ends(row["where"], trend, width).removesuffix(trend)
        coloured = trend.replace(row["state"], highlight(row["state"]))
        typer.echo(f"{'':{_ID_LENGTH}}  {typer.style(where, dim=True)}{coloured}")


def _ends(left: str, right: str, width: int) -> str:
    from rich.cells import set_cell_size

    space = max(width - len(right) - 2, 10)
    return f"{set_cell_size(one_line(left, space), space)}  {right}"


def print_detail(detail: PatternDetail, lake: str | None) -> None:
    pattern = detail.pattern
    typer.secho(one_line(pattern["name"]), bold=True)
    typer.echo(one_line(pattern["description"] or ""))
    print_columns([["", ""], *_facts(detail)])
    if detail.versions.height:
        versions = [
            [
                *(row["version"][:14], minute(row["first_seen_at"])),
                *(f"{row['conversations']:,} of {row['analysed']:,}", percent(row["share"])),
                f"{percent(row['low'])} to {percent(row['high'])}",
            ]
            for row in detail.versions.tail(12).iter_rows(named=True)
        ]
        typer.echo()
        print_columns(
            [["VERSION", "FIRST SEEN", "CONVERSATIONS", "SHARE", "95% INTERVAL"], *versions], (2, 3)
        )
    _print_observations("TYPICAL", detail.examples.head(3))
    _print_observations(f"LATEST OF {detail.observation_count:,}", detail.observations)
    if detail.observations.height:
        command = ["tracelake", "conversations", "show", detail.observations["conversation_id"][0]]
        command += ["--project", pattern["project"]] * (pattern["project"] != "default")
        say(f"\nOpen one with: {shlex.join([*command, '--lake', lake] if lake else command)}")


def _facts(detail: PatternDetail) -> list[list[str]]:
    pattern, summary = detail.pattern, detail.summary
    place = {**pattern, "environment": summary and summary["environment"]}
    facts = [
        ["Id", pattern["pattern_id"]],
        ["Lens", pattern["lens"]],
        ["Where", " / ".join(place[name] for name in _PLACE if place[name])],
    ]
    if pattern["status"] != "active" or pattern["muted"]:
        facts.append(
            ["Status", f"{pattern['status']}{', muted' * bool(pattern['muted'])}. {pattern['reason']}"]
        )
    if summary:
        counts = (
            f"{summary['conversations']:,} of {summary['analysed']:,} analysed ({percent(summary['share'])})"
        )
        state = summary["state"]
        if summary["baseline_share"] is not None:
            state += f": {percent(summary['recent_share'])} since {minute(summary['recent_since'])}"
            state += f", {percent(summary['baseline_share'])} before"
        facts += [["Conversations", counts], ["State", state]]
    else:
        facts.append(["Conversations", "None"])
    if detail.trend.height:
        trend = detail.trend
        bars = sparkline(trend["conversations"].to_list(), trend["analysed"].to_list(), 35)
        facts.append(["Trend", f"{trend['start'][0]:%Y-%m-%d} {bars} {trend['start'][-1]:%Y-%m-%d}"])
    if detail.since_version:
        facts.append(["Since version", detail.since_version])
    facts += [
        ["Also in", f"{row['environment'] or 'no environment'}: {row['conversations']:,}, {row['state']}"]
        for row in detail.environments.iter_rows(named=True)
        if not summary or row["environment"] != summary["environment"]
    ]
    related = detail.lineage.iter_rows()
    return facts + [[relation.capitalize(), f"{id[:_ID_LENGTH]} {name}"] for relation, id, name, _ in related]


def _print_observations(heading: str, observations: pl.DataFrame) -> None:
    if observations.height:
        typer.secho(f"\n{heading}", dim=True)
    for row in observations.iter_rows(named=True):
        typer.echo(one_line(f"{minute(row['observed_at'])} · {row['conversation_id']} · {row['severity']}"))
        typer.echo(f"  {one_line(row['summary'], 2 * room() - 2)}")
