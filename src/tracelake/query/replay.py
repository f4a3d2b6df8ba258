"""One conversation, turn by turn, with all that was noted about it."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from tracelake.conversations.segment import Segment, build_segments, read_spans
from tracelake.conversations.transcript import Turn
from tracelake.lake import ALL_TIME, Snapshot, Window
from tracelake.lake.table import BOOL, INT, TEXT, TIME
from tracelake.lake.tables.derived import SEGMENTS
from tracelake.query.conversations import conversation_records, find_conversation
from tracelake.query.events import EventFilters, event_records, list_events
from tracelake.query.families import FEEDBACK, JUDGEMENT, OBSERVATION, Family
from tracelake.query.scope import Scope

_TURN_COLUMNS = {
    "segment": INT,
    "time": TIME,
    "role": TEXT,
    "text": TEXT,
    "tool": TEXT,
    "arguments": TEXT,
    "ok": BOOL,
    "documents": pl.List(TEXT),
    "duration_ns": INT,
    "span_id": TEXT,
    "observations": pl.List(TEXT),
}


@dataclass(frozen=True)
class Replay:
    summary: pl.DataFrame
    """Its one row of `list_conversations`."""
    segments: list[Segment]
    observations: pl.DataFrame
    """Rows of `list_events`, oldest first. So are the next two."""
    feedback: pl.DataFrame
    judgements: pl.DataFrame

    @property
    def conversation(self) -> dict[str, Any]:
        return self.summary.row(0, named=True)

    @property
    def turns(self) -> pl.DataFrame:
        """One row a turn. `observations` holds the summaries that rest on it."""
        rows = [
            asdict(turn) | {"segment": segment.row["segment"], "observations": [o["summary"] for o in noted]}
            for segment in self.segments
            for turn, noted in self.annotated(segment)
        ]
        return pl.DataFrame({name: [row[name] for row in rows] for name in _TURN_COLUMNS}, _TURN_COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        segment_facts = ("segment", "started_at", "last_activity_at", "status", "reason")
        return {
            "conversation": conversation_records(self.summary)[0],
            "segments": [{name: segment.row[name] for name in segment_facts} for segment in self.segments],
            "turns": self.turns.to_dicts(),
            "observations": event_records(self.observations),
            "feedback": event_records(self.feedback),
            "judgements": event_records(self.judgements),
        }

    def annotated(self, segment: Segment) -> list[tuple[Turn, list[dict[str, Any]]]]:
        """Each turn, with the observations whose most telling evidence it is."""
        noted: list[list[dict[str, Any]]] = [[] for _ in segment.turns]
        if noted:
            for observation in self.observations_in(segment):
                noted[_place_of(observation, segment)].append(observation)
        return list(zip(segment.turns, noted, strict=True))

    def observations_in(self, segment: Segment) -> list[dict[str, Any]]:
        return self.observations.filter(segment=segment.row["segment"]).sort("lens", "id").to_dicts()


def read_replay(snapshot: Snapshot, scope: Scope, conversation_id: str) -> Replay:
    found = find_conversation(snapshot, scope, conversation_id)
    keys, window = found["conversation_key"], Window.covering(found["started_at"], found["last_activity_at"])
    rows = snapshot.scan_conversations(SEGMENTS, keys, window).sort("segment").collect()
    segments = build_segments(rows.to_dicts(), read_spans(snapshot, rows))

    def events(family: Family, within: Window) -> pl.DataFrame:
        listing = list_events(EventFilters(event_name=family.name, direction="asc"), within)
        return listing.of_conversations(keys).read(snapshot, scope)

    return Replay(
        found, segments, events(OBSERVATION, window), events(FEEDBACK, ALL_TIME), events(JUDGEMENT, ALL_TIME)
    )


def _place_of(observation: dict[str, Any], segment: Segment) -> int:
    """A model call may hold several turns, or none that has text."""
    about_user = observation["lens"] in ("user_intent", "user_sentiment")
    for span_id in observation["evidence_refs"]:
        places = [place for place, turn in enumerate(segment.turns) if turn.span_id == span_id]
        of_user = [place for place in places if about_user and segment.turns[place].role == "user"]
        if places:
            return (of_user or places)[-1]
    times = [span["start_time"] for span in segment.spans if span["span_id"] == observation["span_id"]]
    return max((p for p, turn in enumerate(segment.turns) if not times or turn.time <= times[0]), default=0)
