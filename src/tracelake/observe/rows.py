"""From an observer's findings to rows of `observations`."""

from typing import Any

from tracelake.conversations.segment import Segment
from tracelake.ids import derive_uuid
from tracelake.lake.table import ATTRIBUTION, CONVERSATION, VERSION
from tracelake.observe.findings import Analysis, most_telling
from tracelake.observe.masking import mask


def observation_rows(segment: Segment, analysis: Analysis, *, masked: bool) -> list[dict[str, Any]]:
    spans = {span["span_id"]: span for span in segment.spans}
    clean = mask if masked else str
    rows = []
    for finding in most_telling(analysis.findings):
        evidence = [spans[span_id] for span_id in finding.evidence]
        row = {name: segment.row[name] for name in (*CONVERSATION, *ATTRIBUTION, "segment_id")}
        for name in VERSION:
            row[name] = next((span[name] for span in evidence if span[name] is not None), row[name])
        row |= {
            "lens": finding.lens,
            "label": finding.label,
            "summary": clean(finding.summary),
            "topic": clean(finding.topic or finding.summary),
            "severity": finding.severity,
            "confidence": round(float(finding.confidence), 3),
            "resolution": finding.resolution,
            "sentiment": finding.sentiment,
            "evidence": list(finding.evidence),
            "trace_id": evidence[0]["trace_id"],
            "observer": analysis.observer,
        }
        place = {"segment": segment.row["segment"], "observed_at": segment.row["started_at"]}
        rows.append(row | place | {"observation_id": derive_uuid("observation", row)})
    return rows
