import gzip
import json
from compression import zstd

import pytest

from tests.ingest.reading import lines, parse, rejects
from tests.support import START, tool, user
from tracelake.ingest import containers
from tracelake.ingest.containers import streams
from tracelake.ingest.limits import MAX_DEPTH, MAX_RECORD_BYTES
from tracelake.ingest.parsing import parse_rejects
from tracelake.settings.ingest import IngestSettings

TRACES = [
    user('café {"a": [1}\n]', at=0),
    tool("find", {"b": [{"c": 1}, {"c": 2}], "a": None}, [{"role": "x"}], at=1),
    user("ünïcode 😀", at=2, extra={"kept": True}),
] + [user(f"message {n}", at=n, metadata={"project": "p", "plan": "pro"}) for n in range(3, 9)]


def back_to_back(records, indent):
    return "\n".join(json.dumps(record, indent=indent) for record in records)


LAYOUTS = {
    "lines": lambda records: lines(*records).decode(),
    "sorted": lambda records: "\n\n".join(json.dumps(r, sort_keys=True, ensure_ascii=False) for r in records),
    "array": lambda records: json.dumps(records, separators=(",", ":")),
    "array of lines": lambda records: "[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n",
    "pretty array": lambda records: json.dumps(records, indent=2),
    "pretty": lambda records: back_to_back(records, 4),
    "unindented": lambda records: back_to_back(records, 0),
}
SAVED = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()[:99]) + gzip.compress(text.encode()[99:]),
    "zstd": lambda text: zstd.compress(text.encode()[:99]) + zstd.compress(text.encode()[99:]),
}


@pytest.fixture(params=[300, containers.BLOCK_BYTES], ids=["small blocks", "one block"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(containers, "BLOCK_BYTES", request.param)


def content(parsed):
    return parsed["spans"].sort("source_index").drop("source_line", "source_index").to_dicts()


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_container_gives_the_same_spans_and_true_lines(layout, saved, any_block_size):
    text = LAYOUTS[layout](TRACES)
    parsed = parse(SAVED[saved](text))
    assert parsed["rejects"].is_empty()
    assert content(parsed) == content(parse(lines(*TRACES)))
    if layout != "sorted":
        starts = [text.rindex("{", 0, text.index(f'"{trace["traceId"]}"')) for trace in TRACES]
        assert parsed["spans"]["source_line"].to_list() == [text.count("\n", 0, at) + 1 for at in starts]


@pytest.mark.parametrize(
    "damage", [('"sessionId"', '"sessionId'), ('"type":', '"type"'), ('"type":', '"a":{"type":')]
)
@pytest.mark.parametrize("which", [0, 1, 8])
@pytest.mark.parametrize("layout", sorted(LAYOUTS.keys() - {"sorted"}))
def test_a_broken_record_spares_the_rest(layout, which, damage, any_block_size):
    text = LAYOUTS[layout](TRACES)
    at = text.index(f'"{TRACES[which]["traceId"]}"')
    parsed = parse((text[:at] + text[at:].replace(*damage, 1)).encode())
    assert parsed["spans"]["trace_id"].to_list() == [t["traceId"] for t in TRACES if t is not TRACES[which]]
    assert rejects(parsed, "line") == [(text.count("\n", 0, text.rindex("{", 0, at)) + 1,)]


def test_each_bad_line_is_one_reject_with_its_text_and_reason():
    bad = {
        b"oops": "Not valid JSON",
        b'{"traceId": "t", "response": [': "Not valid JSON",
        b"[1, 2]": "must be a JSON object",
        b'{"traceId": "t", "type": "error"}': "`sessionId` is missing",
        b'{"traceId": "t", "sessionId": "c", "type": "secret"}': "`type` must be one of",
        b'{"traceId": "t", "sessionId": "c", "type": "error", "timestamp": "01/02/2026"}': "`timestamp`",
        b'{"traceId": "t", "sessionId": "c", "type": "llm_call", "llm": {"model": "m"}}': "`provider`",
        b'{"traceId": "t", "sessionId": "c", "type": "error", "response": {"text": "caf\xe9"}}': "UTF-8",
        b"[" * 100_000: "nested",
        lines(tool("t", {}, json.loads("[" * MAX_DEPTH + "]" * MAX_DEPTH))).strip(): "nested",
    }
    parsed = parse(b"".join(line + b"\n" + lines(user("fine")) for line in bad))
    assert parsed["spans"].height == len(bad)
    found = rejects(parsed, "line", "raw", "reason", "at_end")
    for n, ((raw, cause), (line, text, reason, at_end)) in enumerate(zip(bad.items(), found, strict=True)):
        assert (line, text, at_end) == (2 * n + 1, raw.decode(errors="backslashreplace"), False)
        assert cause in reason and "secret" not in reason


def test_half_an_emoji_and_nan_land():
    parsed = parse(lines(user("cut \ud83d, whole \ud83d\ude00, path \\ud83d"), tool("t", {}, [float("nan")])))
    assert parsed["spans"]["text"][0] == "cut \ufffd, whole 😀, path \\ud83d"
    assert parsed["spans"]["gen_ai.tool.call.result"][1] == "[null]"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_cut_anywhere_keeps_what_came_before(layout):
    text = LAYOUTS[layout](TRACES[:3]).encode().rstrip()
    landed = 0
    for size in range(3, len(text), 11):
        parsed = parse(text[:size])
        assert parsed["spans"].height >= landed
        landed = parsed["spans"].height
        between_records = "array" not in layout and text[:size].rstrip().endswith(b"}")
        assert rejects(parsed, "at_end") in ([[(True,)], []] if between_records else [[(True,)]]), text[:size]
    assert landed >= 2


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_a_cut_compressed_file_keeps_what_came_before(compress):
    stored = compress(lines(*(user(f"message {n}") for n in range(5_000))))
    parsed = parse(stored[: len(stored) // 2])
    assert 1_000 < parsed["spans"].height < 5_000
    assert rejects(parsed, "at_end", "line") == [(True, parsed["spans"].height + 1)]


@pytest.mark.parametrize("empty", [b"", b"\n\r\n", b"[]", b"\xef\xbb\xbf", gzip.compress(b"", mtime=0)])
def test_an_empty_file_is_fine(empty):
    assert all(rows.is_empty() for rows in parse(empty).values())


@pytest.mark.parametrize(
    "foreign",
    [
        b"session_id,label\n" + b"c1,good\n" * 50,
        b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9,
        lines({"a": 1}, {"a": 2}),
    ],
    ids=["csv", "image", "other JSON"],
)
def test_a_file_in_no_supported_format_is_one_reject(foreign):
    [(line, raw, reason)] = rejects(parse(foreign), "line", "raw", "reason")
    assert (line, raw) == (None, None)
    assert all(name in reason for name in ("native", "OTLP", "Langfuse", "LangSmith", "chat logs"))


def test_an_oversized_record_is_skipped():
    huge = lines(user("@")).replace(b"@", b"x" * (MAX_RECORD_BYTES + 6 * 2**20))
    parsed = parse(lines(user("before")) + huge + lines(user("after")))
    assert parsed["spans"].select("text", "source_line").rows() == [("before", 1), ("after", 3)]
    assert rejects(parsed, "line", "raw", "reason") == [(2, None, "The record is larger than 64 MiB")]


def test_a_decompression_bomb_is_stopped(monkeypatch):
    monkeypatch.setattr(streams, "FREE_EXPANSION_BYTES", 2**20)
    parsed = parse(gzip.compress(lines(user("before")) + b" " * 2**23))
    assert "expands to more than" in parsed["rejects"]["reason"].item()


def test_a_retry_keeps_file_line_and_id():
    first = parse(lines(user("fine"), {"traceId": "t"}) + b'{"traceId": "caf\xe9"}\n')["rejects"]
    assert parse_rejects(first, "/inbox", IngestSettings())["rejects"].equals(first)
    mended = first.head(1).with_columns(raw=first["raw"].head(1).scatter(0, json.dumps(user("x", at=None))))
    spans = parse_rejects(mended, "/inbox", IngestSettings())["spans"]
    assert spans.select("source_file", "source_line", "start_time").rows() == [("/inbox/file", 2, START)]
