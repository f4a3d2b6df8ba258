"""What a job did, in a few lines."""

from collections.abc import Iterator, Mapping
from typing import Any

from tracelake.cli.options import printable
from tracelake.lake.tables.inbox import REJECTS
from tracelake.query.status import waiting_segments
from tracelake.run import Run

Report = Mapping[str, Any]

_REJECTS_SHOWN = 3
_NOTES_SHOWN = 5


def print_summary(run: Run, reports: Mapping[str, Report]) -> None:
    for stage, report in reports.items():
        for line in _DESCRIBERS[stage](run, report) if stage in _DESCRIBERS else ():
            print(printable(line), flush=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _landing(run: Run, report: Report) -> Iterator[str]:
    if not any(report.values()):
        yield "No new files."
        return
    landed = [count(report["spans"], "span")]
    landed += [count(report["feedback"], "feedback event")] if report["feedback"] else []
    landed += [count(report["judgements"], "judgement")] if report["judgements"] else []
    source = f" from {count(report['files'], 'file')}" if report["files"] else ""
    yield f"Landed {', '.join(landed)}{source}."
    if report["duplicates"]:
        yield f"Skipped {count(report['duplicates'], 'duplicate')}."
    if report["erased"]:
        yield f"Left out {count(report['erased'], 'record')}: forgotten, or past the retention period."
    if report["untimed"]:
        yield f"{count(report['untimed'], 'record')} had no timestamp and took the time of the file."
    if report["rejected"]:
        yield f"Set aside {count(report['rejected'], 'reject')}; `tracelake rejects list` has them all."
        latest = (
            run.lake.published()
            .scan(REJECTS)
            .sort("rejected_at", "file", "line", descending=[True, False, False])
        )
        for file, line, reason in (
            latest.select("file", "line", "reason").head(_REJECTS_SHOWN).collect().iter_rows()
        ):
            yield f"  {file}{f':{line}' if line else ''}: {reason}"


def _observing(run: Run, report: Report) -> Iterator[str]:
    if report["analysed"]:
        superseded = f", {report['superseded']:,} superseded" if report["superseded"] else ""
        observations = count(report["observations"], "new observation")
        yield f"Analysed {count(report['analysed'], 'conversation segment')}: {observations}{superseded}."
    for waiting in waiting_segments(run.lake.published(), run.now):
        yield f"{count(waiting.count, 'segment')} {waiting.state}. {waiting.reason.rstrip('.')}."


def _assigning(run: Run, report: Report) -> Iterator[str]:
    if report["assigned"]:
        yield f"Assigned {count(report['assigned'], 'observation')} to patterns."


def _clustering(run: Run, report: Report) -> Iterator[str]:
    active = count(report["patterns"], "pattern")
    if report["scopes"]:
        changes = f"{report['created']:,} new, {report['retired']:,} retired"
        yield f"Clustered {count(report['scopes'], 'scope')}: {active} ({changes})."
    else:
        yield f"Nothing new to cluster; {active}."
    yield from report["notes"][:_NOTES_SHOWN]
    if rest := report["notes"][_NOTES_SHOWN:]:
        yield f"And {count(len(rest), 'more note')} like these."


def _upkeep(run: Run, report: Report) -> Iterator[str]:
    if report["expired_spans"]:
        yield f"Erased {count(report['expired_spans'], 'span')} past the retention period."


_DESCRIBERS = {
    "landing": _landing,
    "observe": _observing,
    "assign": _assigning,
    "cluster": _clustering,
    "keep_up": _upkeep,
}
