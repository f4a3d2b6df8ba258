"""Any number of conversations, as native traces."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from random import Random

import msgspec

from tracelake.demo.traffic import make_traffic

JUNE = datetime(2026, 6, 1, tzinfo=UTC)


def conversations(
    data: Path, count: int, start: datetime = JUNE, spread: timedelta = timedelta(days=28), seed: int = 0
) -> Iterator[list[dict]]:
    """The public tau sets in time order, copied under new ids and times.

    Each user sentence gains a random word, so that no cache makes a copy cheap.
    """
    originals = defaultdict(list)
    for name in ("tau_retail", "tau_airline"):
        for line in gzip.open(data / name / "traces.jsonl.gz"):  # noqa: SIM115
            trace = msgspec.json.decode(line)
            originals[trace["sessionId"]].append(
                trace | {"timestamp": datetime.fromisoformat(trace["timestamp"])}
            )
    said = " ".join(
        t["response"]["text"] for c in originals.values() for t in c if t["type"] == "user_message"
    )
    words = sorted(set(re.findall(r"\b[a-z]{4,}\b", said)))
    random = Random(seed)
    templates = random.sample(list(originals.values()), len(originals))
    for number, original in enumerate(islice(cycle(templates), count)):
        shift = start + spread * (number / count) - original[0]["timestamp"]
        copy = []
        for trace in original:
            ids = {key: f"{trace[key]}-{seed}-{number}" for key in ("traceId", "sessionId")}
            copy.append(trace | ids | {"timestamp": trace["timestamp"] + shift})
            if trace["type"] == "user_message":
                text = re.sub(
                    r"(?=[.?!](\s|$))", lambda _: f" {random.choice(words)}", trace["response"]["text"]
                )
                copy[-1]["response"] = {"text": text}
        yield copy


def demo_conversations(count: int, start: datetime, spread: timedelta, seed: int = 0) -> Iterator[list[dict]]:
    """The demo's short conversations, moved so that their starts are evenly spread."""
    played = defaultdict(list)
    for trace in make_traffic(start, seed, count)[1]:
        played[trace["sessionId"]].append(trace | {"timestamp": datetime.fromisoformat(trace["timestamp"])})
    for number, traces in enumerate(Random(seed).sample(list(played.values()), len(played))):
        shift = start + spread * (number / count) - traces[0]["timestamp"]
        yield [trace | {"timestamp": trace["timestamp"] + shift} for trace in traces]


def write_files(inbox: Path, source: Iterator[list[dict]], per_file: int, prefix: str = "traces") -> int:
    """Returns how many traces."""
    inbox.mkdir(parents=True, exist_ok=True)
    encoder, written = msgspec.json.Encoder(), 0
    for number, conversation in enumerate(source):
        with (inbox / f"{prefix}-{number // per_file:06}.jsonl").open("ab") as file:
            file.write(encoder.encode_lines(conversation))
        written += len(conversation)
    return written
