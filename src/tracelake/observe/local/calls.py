"""What a tool call tried to do, and how it went."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal

import msgspec

from tracelake.conversations.transcript import Turn
from tracelake.observe.local.causes import Cause, cause_of
from tracelake.observe.local.particulars import error_gist
from tracelake.observe.local.sentences import clip, name_words, word_set

Kind = Literal["read", "write", "handoff", "code", "other"]

_VERBS: dict[Kind, str] = {
    "read": "get find search list lookup look fetch read query retrieve check view show describe count "
    "verify "
    "validate calculate compute track browse grep glob load inspect think status estimate quote authenticate",
    "write": "create update delete remove cancel book reserve send refund issue modify change set add edit "
    "write "
    "exchange return buy purchase pay schedule reschedule transfer forward reply post submit place apply "
    "reset "
    "enable disable activate deactivate block unblock lock unlock freeze close open move assign upgrade "
    "downgrade "
    "process charge file register renew suspend resume replace save upload deploy merge play toggle revoke "
    "grant "
    "approve restart initiate push commit "
    "install publish rename sync notify  insert patch subscribe unsubscribe archive invite make",
    "code": "bash shell sh terminal exec execute run python sql interpreter repl cmd powershell pytest",
}
_KIND_OF_VERB = {verb: kind for kind, verbs in _VERBS.items() for verb in verbs.split()}
_HANDOFF = re.compile(r"human|escalat|(?:live|to) (?:support|operator|representative)|live agent")

_MAX_PARSED_CHARACTERS = 200_000
_FAILURE_HINT = re.compile(r'"(?:errors?|is_?[eE]rror|success|ok|status\w*|code|\w+_?[cC]ode)" ?:')
_EXIT_KEYS = ("returncode", "exit_code", "exitCode", "return_code")
_MESSAGE_KEYS = (
    "error",
    "errors",
    "message",
    "error_message",
    "detail",
    "reason",
    "stderr",
    "output",
    "content",
)
_FAILED_STATUS = {"error", "timeout", "unauthorized", "forbidden", "rate_limited"}
_REQUEST_KEYS = {"status", "code", "message", "reason", "detail", "request_id", "retry_after", "body"}
_OPENS_WITH_ERROR = re.compile(
    r"\W{0,3}(?:(?:tool |http |mcp |api )?error(?: executing| calling| occurred| code|:| -| \d{3})"
    r"|(?:fatal|exception|failed):"
    r"|(?:could not|couldn't|unable to) (?:reach|connect|authenticate)"
    r"|failed to |an error occurred|traceback \(most|[\w.]{1,60}(?:error|exception):"
    r"|(?:http[/\d. ]{0,5})?[45]\d\d"
    r":? (?:bad|unauth|forbidden|not found|too many|internal|service|gateway)|(?:the )?request timed out"
    r"|(?:permission|access) denied|connection (?:refused|reset|timed out)|rate limit (?:exceeded|reached)"
    r"|service (?:temporarily )?unavailable|internal server error)",
    re.I,
)
_ERROR_LINE = re.compile(
    r"^[\w.]*(?:Error|Exception)\b.*|^.{0,200}(?:command not found|No module named|[Pp]ermission denied"
    r"|syntax error|timed out).*",
    re.M,
)
_ERROR_PAGE = re.compile(r"<(?:!doctype|html).{0,200}?<title>([45]\d\d [\w -]{3,40})</title>", re.I | re.S)
_SEARCHES_FILES = re.compile(r'": ?"(?:git )?(?:grep|rg)\b')
_ERROR_PREFIX = re.compile(r"^(?:(?:tool )?error(?: executing \w+)?|failed|fatal) ?[:-] ?", re.I)
_NOTHING = re.compile(
    r"\W*(?:null|none)?\W*|no (?:\w+ ){1,3}(?:found|matched)\b.*|(?:no|0) (?:results|matches)\b.*"
)
_SETBACK = re.compile(
    r"unavailable|\bfailed|unable to|not (?:authorized|available|possible)|sorry|declined|denied"
)
_TEST_RUN = re.compile(
    r"pytest|runtests|unittest|\btox\b|\bjest\b|\b(?:npm|yarn|go|cargo|make|mvn|bin)[ /]test\b"
)
_READS_FILES = re.compile(r'": ?"(?:cat|ls|grep|find|sed|nl|head|rm|git)\b')
_KNOWLEDGE = word_set(
    "kb knowledge docs documents documentation articles faq retrieve retriever vector rag semantic wiki"
)
_LISTS_HITS = word_set("results matches documents hits chunks passages")
_SHORT_RESULT = 200


@dataclass(frozen=True)
class Call:
    position: int
    """Its place among the segment's turns."""
    turn: Turn

    @property
    def name(self) -> str:
        return self.turn.tool or ""

    @property
    def title(self) -> str:
        """As a summary mentions it."""
        return f"`{clip(self.name, 80)}`" if self.name else "an unnamed tool"

    @cached_property
    def kind(self) -> Kind:
        return _kind_of(self.name)

    @cached_property
    def error(self) -> str | None:
        """The message of a call that failed, whether the trace says so or only the result shows it."""
        text, flagged = self.turn.text, self.turn.ok is False
        if text.startswith("{") and (flagged or _FAILURE_HINT.search(text, 0, 2_000)):
            result = _parse(text)
            if isinstance(result, dict):
                return _telling_line(_message(result)) if flagged or _reports_failure(result) else None
        if page := _ERROR_PAGE.match(text):
            return page[1]
        if not text.strip() and self.kind == "code" and _SEARCHES_FILES.search(self.turn.arguments or ""):
            return None  # Its exit code only says that nothing matched.
        # A file or a log that was read well may open with an error too, but is seldom short.
        opens_with_error = _OPENS_WITH_ERROR.match(text) and (self.turn.ok is None or len(text) < 400)
        return _telling_line(text) if flagged or opens_with_error else None

    @property
    def failed(self) -> bool:
        return self.error is not None

    @cached_property
    def cause(self) -> Cause | None:
        if self.turn.available_tools and self.name not in self.turn.available_tools and self.failed:
            return Cause.UNKNOWN_TOOL
        return None if self.error is None else cause_of(self.error)

    @cached_property
    def gist(self) -> str:
        ids = [value for value in self.values if value.isupper() or "_" in value]
        return error_gist(_ERROR_PREFIX.sub("", self.error or ""), ids)

    @cached_property
    def empty(self) -> bool:
        """It answered, with nothing. A result that was not recorded is unknown, not empty."""
        text = self.turn.text
        if not text or len(text) > _SHORT_RESULT or self.failed:
            return False
        result = _parse(text)
        if isinstance(result, dict) and any(value in ([], None) for value in result.values()):
            return any(result[key] == [] for key in _LISTS_HITS & result.keys()) or not any(
                value for key, value in result.items() if key not in ("query", "status", "success")
            )
        return bool(_NOTHING.fullmatch(text.lower()))

    @cached_property
    def turned_down(self) -> bool:
        """It worked, and its answer was no."""
        text = self.turn.text
        return len(text) <= _SHORT_RESULT and not self.failed and bool(_SETBACK.search(text.lower()))

    @property
    def worked(self) -> bool:
        return not (self.failed or self.empty or self.turned_down)

    @cached_property
    def arguments(self) -> list[tuple[str, str]]:
        """The names and values of its short, scalar arguments, however deep."""
        return list(_leaves("", _parse(self.turn.arguments or "{}"), depth=4))[:60]

    @property
    def fetches_record(self) -> bool:
        keys = ("id", "number", "email", "reference")
        return self.kind == "read" and all(name.lower().endswith(keys) for name, _ in self.arguments)

    @property
    def searches_knowledge(self) -> bool:
        return self.kind in ("read", "other") and not _KNOWLEDGE.isdisjoint(name_words(self.name[:200]))

    @cached_property
    def runs_tests(self) -> bool:
        if {"test", "tests", "pytest"} & {*name_words(self.name[:200])}:
            return self.kind in ("code", "other")
        command = (self.turn.arguments or "")[:300]
        return self.kind == "code" and bool(_TEST_RUN.search(command)) and not _READS_FILES.search(command)

    @property
    def values(self) -> list[str]:
        return [value for _, value in self.arguments]


@lru_cache(maxsize=4_096)
def _kind_of(name: str) -> Kind:
    parts = name_words(name[:200])
    if _HANDOFF.search(" ".join(parts)):
        return "handoff"
    return next((_KIND_OF_VERB[part] for part in parts if part in _KIND_OF_VERB), "other")


def _parse(text: str) -> Any:
    try:
        return msgspec.json.decode(text) if len(text) <= _MAX_PARSED_CHARACTERS else None
    except msgspec.DecodeError, RecursionError:
        return None


def _reports_failure(result: dict[str, Any]) -> bool:
    if result.get("success") is False or result.get("ok") is False:
        return True
    if any(result.get(key) for key in ("isError", "is_error", *_EXIT_KEYS)):
        return True
    # A job or a payment that was looked up may have failed; the look-up did not.
    is_record = any(key.lower().endswith("id") and key not in _REQUEST_KEYS for key in result)
    error = result.get("error") or result.get("errors")
    if error and not isinstance(error, int | float) and not is_record:
        return True
    status = next(
        (result[key] for key in ("status_code", "statusCode", "status", "code") if key in result), None
    )
    if isinstance(status, int):
        return 400 <= status < 600 and not is_record
    status = str(status).lower()
    return not is_record and (
        status in _FAILED_STATUS or (status == "failed" and set(result) <= _REQUEST_KEYS)
    )


def _message(result: Any, depth: int = 3) -> str:
    if isinstance(result, list) and result and depth:
        return _message(result[0], depth - 1)
    if not isinstance(result, dict) or not depth:
        return result if isinstance(result, str) else ""
    parts = [_message(result[key], depth - 1) for key in (*_MESSAGE_KEYS, "text", "body") if key in result]
    codes = [result.get(key) for key in ("status_code", "statusCode", "status", "code", "type")]
    codes = [code for code in codes if code and code not in ("error", "failed", "text")]
    said = ": ".join(list(filter(None, parts))[:2])
    if codes and cause_of(said) is Cause.OTHER and cause_of(str(codes[0])) is not Cause.OTHER:
        return f"{codes[0]} {said}"
    return said


def _telling_line(output: str) -> str:
    """The line of a traceback or a log that names the error, or else how the output begins."""
    if "\n" in output.strip() and (lines := _ERROR_LINE.findall(output[-3_000:])):
        return str(lines[-1][:400])
    return output.strip()[:400].partition("\n")[0]


def _leaves(name: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and depth:
        for key, inner in value.items():
            yield from _leaves(key, inner, depth - 1)
    elif isinstance(value, list) and depth:
        for inner in value[:20]:
            yield from _leaves(name, inner, depth - 1)
    elif type(value) in (str, int, float) and 0 < len(str(value)) <= 80:
        yield name, str(value)
