"""Why a call failed, from its error message."""

import re
from enum import Enum


class Cause(Enum):
    """Each value completes a sentence that starts with the thing that failed."""

    RATE_LIMIT = "was rate limited"
    QUOTA = "ran out of quota"
    CONTEXT = "overflowed the context window"
    STEP_LIMIT = "ran out of steps"
    UNKNOWN_TOOL = "is not an available tool"
    BAD_OUTPUT = "could not be parsed"
    FILTERED = "was stopped by a content filter"
    TIMEOUT = "timed out"
    AUTH = "was denied access"
    CONNECTION = "could not connect"
    OUTAGE = "hit a server error"
    MISSING_PROGRAM = "lacked a program or module"
    CRASH = "crashed"
    BAD_CALL = "rejected its arguments"
    NOT_FOUND = "found no such record"
    NOT_ALLOWED = "does not allow that"
    REFUSED = "refused the request"
    OTHER = "failed"


def _status(codes: str) -> str:
    """An HTTP status, and not an order or a line with the same number."""
    return rf"(?:^|\b(?:http|status|code|error|returned|with|got)\W{{1,4}})(?:{codes})\b(?![.,-]\d)"


# In order: the first that matches names the cause.
_SIGNS = {
    Cause.QUOTA: r"insufficient.quota|exceeded your current quota|credit balance is too low"
    r"|billing hard limit",
    Cause.RATE_LIMIT: r"rate.?limit|too many requests|throttl|resource.?exhausted|quota.exceeded|"
    + _status("429"),
    Cause.CONTEXT: r"context.?(?:window|length)|maximum context|(?:prompt|input) is too long|too many tokens"
    r"|token limit|exceeds the maximum number of tokens",
    Cause.STEP_LIMIT: r"(?:iteration|recursion|step|turn) limit|max(?:imum)?.?(?:iterations|steps|turns)",
    Cause.UNKNOWN_TOOL: r"not a valid tool|(?:unknown|no such|unrecognized) (?:tool|function)"
    r"|\btool \S{0,60} ?(?:not found|does not exist|is not available)",
    Cause.BAD_OUTPUT: r"output.?pars|(?:parse|parsing) (?:the )?(?:llm|model|agent)|format your (?:action"
    r"|resp)"
    r"|exactly one action|invalid format:|(?:model|llm) (?:returned|produced) (?:invalid|malformed)",
    Cause.FILTERED: r"content.?(?:filter|policy|management)|responsibleai|safety (?:filter|system)",
    Cause.TIMEOUT: r"timed?.?out(?!.{0,3}(?:must|should|is not))|deadline.?exceeded|" + _status("408|504"),
    Cause.AUTH: r"unauthori[sz]ed|unauthenticated|forbidden|(?:permission|access).?denied"
    r"|authenticat\w+.(?:fail"
    r"|error|required)|(?:invalid|incorrect|missing|expired).{0,12}(?:api.?key|token|credential)"
    r"|not authori[sz]ed"
    r"|(?:token|credentials?|session|key).(?:has |have |is )?(?:expired|revoked)|" + _status("401|403"),
    Cause.CONNECTION: r"connection.?(?:refused|reset|error|closed|aborted|failed|lost|pool)"
    r"|\be(?:conn|notfound)|unreachable"
    r"|(?:could not|couldn't|cannot|can't|failed to|unable to) (?:connect|reach|resolve host)|socket hang"
    r"|name resolution|network error|\bssl\b|certificate (?:verify|has expired)|broken pipe",
    Cause.OUTAGE: r"(?:service|temporarily|server|backend|upstream|currently|api).?(?:is )?unavailable"
    r"|overloaded"
    r"|internal.?(?:server.?)?error|bad gateway|server.(?:had an )?error|maintenance|\bis down\b|upstream|"
    + _status("50[0-3]|529"),
    Cause.MISSING_PROGRAM: r"command not found|no module named|cannot find module",
    Cause.CRASH: r"has no attribute|nonetype|null ?pointer|not supported between|(?:key|index"
    r"|zerodivision)error"
    r"|cannot read propert|segmentation fault|out of memory|unhandled exception|deadlock|no space left",
    Cause.BAD_CALL: r"invalid|not (?:a )?valid|validation|malformed|missing|required|not provided"
    r"|must (?:be|have|contain|match)|(?<!there )should (?:be|match)|does(?: not|n't) (?:match|add up)"
    r"|unexpected (?:keyword|argument)|to replace (?:was )?not found"
    r"|syntax|unknown (?:column|field|param|argument|language)|no such (?:column|table)"
    r"|table \S+ doesn't exist|\b(?:field|column|parameter|argument|option) (?:\S+ )?not found"
    r"|ambiguous|bad request|did not contain|expected \w+.{0,30}(?:got|received)|group by|"
    + _status("400|422"),
    Cause.NOT_FOUND: r"not.?found|no such|does(?: not|n't) exist|(?:could not|couldn't|cannot"
    r"|unable to) (?:find"
    r"|locate)|\bno \w+(?: \w+)? found|" + _status("404"),
    Cause.NOT_ALLOWED: r"(?:cannot|can't) be (?!reached|processed|completed|established|loaded|opened|read)"
    r"|not (?:allowed|eligible|permitted)|there should be",
    Cause.REFUSED: r"cannot be|can't be|not (?:enough|available)|insufficient|declined"
    r"|already|unavailable|out of stock|sold out|expired|exceeds|denied|rejected|locked|too many",
}
_PATTERNS = [(cause, re.compile(signs)) for cause, signs in _SIGNS.items()]

INFRASTRUCTURE = frozenset(
    {Cause.RATE_LIMIT, Cause.QUOTA, Cause.TIMEOUT, Cause.AUTH, Cause.CONNECTION, Cause.OUTAGE}
)
"""Causes that say all there is to say: the message adds only noise."""


def cause_of(message: str) -> Cause:
    lowered = message[:500].lower()
    return next((cause for cause, pattern in _PATTERNS if pattern.search(lowered)), Cause.OTHER)
