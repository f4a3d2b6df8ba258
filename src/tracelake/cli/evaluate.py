"""`tracelake evaluate`: how right a lake's observations and patterns are."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracelake.cli.columns import percent, print_columns, print_json
from tracelake.cli.options import JsonOption, LakeOption, OrganizationOption, ProjectOption
from tracelake.cli.patterns import open_lake

if TYPE_CHECKING:
    from tracelake.query.evaluation import Detection, Evaluation

app = typer.Typer()

_LABELS_HELP = "CSV with session_id and any of success, user_annoyed, satisfaction and intent."


@app.command("evaluate")
def evaluate_command(
    labels: Annotated[Path, typer.Option(metavar="FILE", help=_LABELS_HELP)],
    lake: LakeOption = None,
    organization: OrganizationOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Scores the lake's observations and patterns against labels."""
    from tracelake.query.evaluation import evaluate
    from tracelake.query.label_file import read_labels
    from tracelake.query.scope import Scope

    rows = read_labels(labels)
    scores = evaluate(open_lake(lake).published(), Scope(organization, project), rows)
    if as_json:
        print_json(scores)
    else:
        _print_evaluation(scores)


def _print_evaluation(scores: Evaluation) -> None:
    scored = scores.labelled - scores.not_in_lake - scores.not_analysed
    typer.echo(f"Scored {scored:,} of {scores.labelled:,} labelled conversations.")
    for count, why in (
        (scores.not_in_lake, "not in the lake"),
        (scores.not_analysed, "not analysed"),
        (scores.no_action_expected, "marked no_action_expected, from the outcome only"),
    ):
        if count:
            typer.echo(f"Left out: {count:,} {why}.")
    if scores.outcome:
        _print_detection("Outcome", "failed", scores.outcome)
    if scores.sentiment:
        _print_detection("Sentiment", "annoyed", scores.sentiment)
    if rated := scores.satisfaction:
        typer.secho(f"\nSatisfaction: {rated.conversations:,} conversations", bold=True)
        typer.echo(f"  Spearman correlation with sentiment {_figure(rated.spearman)}")
    if intent := scores.intent:
        typer.secho(
            f"\nIntent: {intent.conversations:,} conversations, {intent.intents:,} intents", bold=True
        )
        typer.echo(f"  accuracy {intent.accuracy:.3f}  NMI {intent.nmi:.3f}  ARI {intent.ari:.3f}")
        typer.echo(f"  {intent.patterns:,} patterns, {intent.unassigned:,} conversations unassigned")
        if not intent.patterns:
            typer.echo("  `tracelake recluster` finds the patterns.")


def _print_detection(title: str, bad: str, found: Detection) -> None:
    typer.secho(
        f"\n{title}: {found.conversations:,} conversations, {found.bad:,} {bad}, {found.flagged:,} flagged",
        bold=True,
    )
    typer.echo(
        f"  AUROC {_figure(found.auroc)}  precision {_figure(found.precision)}  recall "
        f"{_figure(found.recall)}"
        f"  calibration error {_figure(found.calibration_error)}"
    )
    if found.auroc is None:
        typer.echo("  AUROC needs labels of both kinds.")
    rows = [(f"{b.count:,}", percent(b.confidence), percent(b.share_right)) for b in found.calibration]
    if rows:
        print_columns([("conversations", "confidence", "right"), *rows], right=(0, 1), indent="  ")


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
