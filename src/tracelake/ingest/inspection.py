"""What landing would make of one file, worked out without a lake."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from obstore.exceptions import BaseError as StoreError

from tracelake.conversations.transcript import SPAN_ORDER, Turn, build_transcript
from tracelake.errors import TracelakeError
from tracelake.ingest.containers import Source, cut_into_blocks
from tracelake.ingest.inbox import Inbox
from tracelake.ingest.parsing import Parser
from tracelake.ingest.reconcile import drop_duplicates, link_traces
from tracelake.lake import Snapshot
from tracelake.lake.storage import is_remote, resolve
from tracelake.lake.table import SCOPE
from tracelake.lake.tables.inbox import REJECTS
from tracelake.lake.tables.landed import FEEDBACK, JUDGEMENTS, SPANS
from tracelake.settings import Settings

MAX_INSPECTED_BYTES = 128 * 2**20

_NO_LAKE = Snapshot("", 0, lambda table: [])


@dataclass(frozen=True)
class Inspection:
    formats: dict[str, int]
    """How many records of each format the file has."""
    counts: dict[str, float | None]
    projects: list[str]
    sample_conversation_id: str | None
    sample: list[Turn]
    rejects: list[dict[str, object]]
    complete: bool
    """False if only the start of a large file was read."""


def inspect_file(location: str, settings: Settings) -> Inspection:
    parser = Parser(settings.ingest)
    complete = _read(resolve(location), resolve(settings.inbox), parser)
    parsed = parser.finish()
    new = {
        table: drop_duplicates(_NO_LAKE, table, parsed[table.name]) for table in (SPANS, FEEDBACK, JUDGEMENTS)
    }
    spans = link_traces(_NO_LAKE, new[SPANS])[1]
    chat = spans.filter(pl.col("type") != "other").sort(SPAN_ORDER)
    types = Counter(spans["type"])
    sums = {
        "input_tokens": spans["gen_ai.usage.input_tokens"],
        "output_tokens": spans["gen_ai.usage.output_tokens"],
        "cost_usd": spans["gen_ai.cost.usd"],
    }
    counts: dict[str, float | None] = {
        "conversations": chat["conversation_key"].n_unique(),
        "spans": spans.height,
        "model_calls": types["llm_call"],
        "tool_calls": types["tool_call"],
        **{name: round(float(column.sum()), 6) if column.count() else None for name, column in sums.items()},
        "feedback": new[FEEDBACK].height,
        "judgements": new[JUDGEMENTS].height,
        "duplicates": sum(parsed[table.name].height - rows.height for table, rows in new.items()),
        "untimed": sum(int(rows["time_inferred"].sum()) for rows in new.values()),
        "rejected": parsed[REJECTS.name].height,
    }
    scopes = pl.concat(rows.select(*SCOPE) for rows in (spans, new[FEEDBACK], new[JUDGEMENTS]))
    sample = chat.filter(pl.col("conversation_key") == pl.col("conversation_key").first())
    return Inspection(
        formats=dict(parser.formats),
        counts={
            name: count if count is None or name == "cost_usd" else int(count)
            for name, count in counts.items()
        },
        projects=sorted("/".join(scope) for scope in scopes.unique().iter_rows()),
        sample_conversation_id=sample["conversation_id"][0] if sample.height else None,
        sample=build_transcript([sample.to_dicts()])[0],
        rejects=parsed[REJECTS.name].select("line", "reason").to_dicts(),
        complete=complete,
    )


def _read(uri: str, inbox_uri: str, parser: Parser) -> bool:
    folder, _, name = uri.replace("\\", "/").rpartition("/")
    # Within the inbox, the rules for its paths apply.
    path = uri.removeprefix(f"{inbox_uri}/") if uri.startswith(f"{inbox_uri}/") else name
    now, size = datetime.now(UTC), 0
    try:
        with ExitStack() as stack:
            if is_remote(uri):
                blocks = Inbox(folder).read_blocks(Source(uri, name, now))
            else:
                blocks = cut_into_blocks(Source(uri, name, now), stack.enter_context(Path(uri).open("rb")))
            for block in blocks:
                if size >= MAX_INSPECTED_BYTES:
                    return False
                parser.read(replace(block, source=Source(uri, path, now)))
                size += len(block.content)
    except (OSError, StoreError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise TracelakeError(f"Cannot read {uri}: {reason}.") from error
    return True
