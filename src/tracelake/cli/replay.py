"""A replay in the terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tracelake.cli.options import printable

if TYPE_CHECKING:
    from tracelake.conversations.segment import Segment
    from tracelake.conversations.transcript import Turn
    from tracelake.query.replay import Replay

Line = tuple[str, str, str]
"""A gutter, a text and their style."""

_GUTTER = 17
_ROLE_STYLES = {"user": "cyan", "agent": "", "thought": "dim", "system": "dim", "tool": "dim", "error": "red"}
_SEVERITY_STYLES = {"low": "green", "medium": "yellow", "high": "bold red"}
_MESSAGE_CHARACTERS, _DETAIL_CHARACTERS = 2000, 300


def print_replay(replay: Replay, *, full: bool) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)
    for gutter, text, style in _lines(replay, full):
        # The indent keeps a message's own lines from passing for turns or observations.
        body = Text(printable(text))
        lines = body.wrap(console, max(console.width - _GUTTER, 20)) if console.is_terminal else body.split()
        indented = ("\n" + " " * _GUTTER).join(line.plain.rstrip() for line in lines)
        console.print(Text(f"{gutter:{_GUTTER}}{indented}".rstrip(), style))


def _lines(replay: Replay, full: bool) -> Iterator[Line]:
    row = replay.conversation
    yield "conversation", row["conversation_id"], "bold"
    yield "project", f"{row['organization']}/{row['project']}", ""
    facts = {"title": "title", "runtime group": "runtime_group", "commit": "recipe_git_commit_sha"}
    facts |= {"user": "user_id", "resolution": "resolution", "sentiment": "sentiment"}
    yield from ((label, row[name], "") for label, name in facts.items() if row[name])
    for segment in replay.segments:
        yield "", "", ""
        yield f"segment {segment.row['segment']}", _progress(segment), "bold"
        observations = replay.observations_in(segment)
        evidence = {span_id for observation in observations for span_id in observation["evidence_refs"]}
        for turn, noted in replay.annotated(segment):
            if full or turn.role != "system":
                yield from _turn(turn, whole=full, is_evidence=turn.span_id in evidence)
            yield from map(_observation, noted)
        if not segment.turns:
            yield "", f"Its {segment.row['span_count']:,} spans hold no text.", "dim"
            yield from map(_observation, observations)
    if replay.feedback.height or replay.judgements.height:
        yield "", "", ""
    for given in replay.feedback.iter_rows(named=True):
        yield (
            "feedback",
            _joined(given["name"], given["value"], given["sentiment"], given["comments"]),
            "magenta",
        )
    for verdict in replay.judgements.iter_rows(named=True):
        yield "judgement", _joined(verdict["judge_id"], verdict["result"], verdict["reasoning"]), "magenta"


def _progress(segment: Segment) -> str:
    row = segment.row
    state = "analysed" if row["status"] == "analysed" else f"not analysed ({row['status']})"
    return _joined(f"{row['started_at']:%Y-%m-%d %H:%M} UTC", state, row["reason"])


def _turn(turn: Turn, *, whole: bool, is_evidence: bool) -> Iterator[Line]:
    def cut(text: str) -> str:
        limit = _MESSAGE_CHARACTERS if is_evidence or turn.role in ("user", "agent") else _DETAIL_CHARACTERS
        if whole or len(text) <= limit:
            return text
        return f"{text[: limit // 2]} [{len(text) - limit:,} more characters: --full] {text[-limit // 2 :]}"

    gutter, style = (
        f"{turn.time:%H:%M:%S} {turn.role}",
        "red" if turn.ok is False else _ROLE_STYLES[turn.role],
    )
    if turn.role == "tool":
        yield gutter, f"{turn.tool or 'unnamed'}({cut(turn.arguments or '')})", style
        yield "", f"{'failed:' if turn.ok is False else '->'} {cut(turn.text)}", style
    else:
        yield gutter, cut(turn.text), style
    yield from (("", f"retrieved: {cut(document)}", "dim") for document in turn.documents or ())


def _observation(observation: dict[str, Any]) -> Line:
    outcome = observation["resolution"] or observation["sentiment"]
    about = _joined(observation["lens"], outcome, observation["severity"])
    pattern = f"\npattern: {name}" if (name := observation["pattern_name"]) else ""
    return (
        "         ^ noted",
        f"[{about}] {observation['summary']}{pattern}",
        _SEVERITY_STYLES[observation["severity"]],
    )


def _joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part is not None)
