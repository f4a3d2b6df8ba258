"""`tracelake inspect`."""

from typing import TYPE_CHECKING, Annotated

import typer

from tracelake.cli.options import InboxOption, JsonOption, printable

if TYPE_CHECKING:
    from tracelake.conversations.transcript import Turn
    from tracelake.ingest.inspection import Inspection

app = typer.Typer()

_REJECTS_SHOWN = 20
_TEXT_WIDTH = 160


@app.command()
def inspect(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A path, or an s3://, gs:// or az:// URI.")],
    turns: Annotated[int, typer.Option(min=0, help="How many turns of the sample to show.")] = 20,
    inbox: InboxOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what landing would make of a file, without writing anything."""
    import msgspec

    from tracelake.ingest.inspection import inspect_file
    from tracelake.settings import load_settings

    found = inspect_file(file, load_settings(inbox=inbox))
    print(msgspec.json.encode(found).decode() if as_json else printable("\n".join(_describe(found, turns))))


def _describe(found: Inspection, turns: int) -> list[str]:
    formats = ", ".join(
        f"{name} ({count:,} record{'s' * (count != 1)})" for name, count in found.formats.items()
    )
    facts = {"Format": formats or "none found", "Projects": ", ".join(found.projects) or "none"}
    for name, count in found.counts.items():
        amount = "not reported" if count is None else f"{count:.6f}" if name == "cost_usd" else f"{count:,}"
        facts[name.replace("_", " ").capitalize().replace("usd", "(USD)")] = amount
    lines = [f"{name:<15}{value}" for name, value in facts.items()]
    if not found.complete:
        lines += ["", "The file is large, so these figures are for its start only."]
    if found.sample:
        lines += ["", f"Conversation {found.sample_conversation_id}", *map(_turn, found.sample[:turns])]
        lines += _rest(len(found.sample) - turns)
    if found.rejects:
        lines += ["", "Would be rejected"]
        for reject in found.rejects[:_REJECTS_SHOWN]:
            place = f"line {reject['line']}" if reject["line"] else "the whole file"
            lines.append(f"  {place}: {reject['reason']}")
        lines += _rest(len(found.rejects) - _REJECTS_SHOWN)
    return lines


def _turn(turn: Turn) -> str:
    text = _brief(turn.text)
    if turn.role == "tool":
        text = f"{turn.tool}({_brief(turn.arguments or '')}) {'failed:' if turn.ok is False else '->'} {text}"
    return f"  {turn.role:<8}{text}"


def _brief(text: str) -> str:
    words = " ".join(text[: 10 * _TEXT_WIDTH].split())
    return words if len(words) <= _TEXT_WIDTH else f"{words[:_TEXT_WIDTH]}..."


def _rest(count: int) -> list[str]:
    return [f"  and {count:,} more"] if count > 0 else []
