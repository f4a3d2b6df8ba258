"""One conversation, turn by turn, opened at the evidence for an observation."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from tracelake.conversations.transcript import Turn
from tracelake.query.replay import Replay, read_replay
from tracelake.web.pages.rendering import render
from tracelake.web.pages.selection import Selected

router = APIRouter()

_PAGE_SIZE = 250
_CHARACTERS, _EVIDENCE_CHARACTERS = 6_000, 60_000


@dataclass(frozen=True)
class Step:
    """A turn in its place on the page."""

    number: int
    turn: Turn
    opens: dict[str, Any] | None
    """The row of the segment that it is the first turn of."""
    noted: list[dict[str, Any]]
    is_evidence: bool
    is_unfolded: bool
    """Of the evidence, only the most telling is, so that a loop of ten calls fits the screen."""
    is_whole: bool

    def excerpt(self, text: str) -> tuple[str, int, str]:
        """A text's start, how many characters are left out, and its end."""
        limit = _EVIDENCE_CHARACTERS if self.is_evidence else _CHARACTERS
        if self.is_whole or len(text) <= limit * 1.2:
            return text, 0, ""
        return text[: limit // 2], len(text) - limit, text[-limit // 2 :]


@router.get("/replay")
def replay(
    selection: Selected,
    conversation_id: str,
    observation: str | None = None,
    turn: Annotated[int | None, Query(ge=1)] = None,
    whole: bool = False,
) -> HTMLResponse:
    found = read_replay(selection.snapshot, selection.scope, conversation_id)
    observations = found.observations.sort("segment", "lens", "id").to_dicts()
    chosen = next((row for row in observations if row["id"] == observation), None)
    steps = _steps(found, chosen, turn if whole else None)
    places = {row["id"]: step.number for step in steps for row in step.noted}
    first = (min(turn or places.get(observation, 1), len(steps) or 1) - 1) // _PAGE_SIZE * _PAGE_SIZE
    return render(
        "replay.html",
        selection=selection,
        replay=found,
        observations=sorted(observations, key=lambda row: places.get(row["id"], 0)),
        chosen=chosen,
        is_outdated=bool(observation) and chosen is None,
        places=places,
        evidence=[step.number for step in steps if step.is_evidence],
        steps=steps[first : first + _PAGE_SIZE],
        step_count=len(steps),
        size=_PAGE_SIZE,
    )


def _steps(found: Replay, chosen: dict[str, Any] | None, whole: int | None) -> list[Step]:
    evidence = set(chosen["evidence_refs"]) if chosen else set()
    steps: list[Step] = []
    for segment in found.segments:
        for place, (turn, noted) in enumerate(found.annotated(segment)):
            number = len(steps) + 1
            is_evidence = chosen in noted or (turn.span_id in evidence and turn.role != "system")
            opens, is_whole = None if place else segment.row, number == whole
            steps.append(Step(number, turn, opens, noted, is_evidence, is_whole or chosen in noted, is_whole))
    return steps
