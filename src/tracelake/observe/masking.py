"""Keeps personal details and secrets out of summaries, names and prompts.

Every pattern starts only at the edge of a run of its characters, or has a bounded length, so that
time is linear in the text.
"""

import re
from typing import Any

_MAX_PASSES = 16
_CUE_REACH = 60

# In JSON text a line break is `\n`: its letter neither starts a word nor belongs to the next one.
_NOT_AN_ESCAPE = r"(?!(?<=\\)[nrt])"
_AFTER_ESCAPE = r"(?<=\\[nrt])"
_UNICODE_ESCAPE = re.compile(r"(?<!\\)\\++u([0-9a-fA-F]{4})")


def _start(inside: str) -> str:
    """The edge of a run of the characters `inside`."""
    return rf"(?:(?<![{inside}]){_NOT_AN_ESCAPE}|{_AFTER_ESCAPE})"


# Alphabets only: in scripts without spaces, `\w` would take the whole sentence for an address.
_LETTER = r"A-Za-z\u00c0-\u024f\u0370-\u052f"
_MAILBOX = rf"{_LETTER}0-9._%+\-"
_DOMAIN = rf"(?:[{_LETTER}0-9-]{{1,63}}+\.){{1,8}}[{_LETTER}]{{2,24}}"
_EMAIL = re.compile(
    rf"{_start(_MAILBOX)}(?:[{_LETTER}.]{{1,30}}+['\u2019])?"
    rf"(?:[{_MAILBOX}]++(?:[@\uff20]| ?[\[(]at[\])] ?)|[{_MAILBOX}]{{1,64}}%40){_DOMAIN}"
)
_EMAIL_SIGN = re.compile(r"[@\uff20]|%40|at[\])]")

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z ]{1,40}-----|\Z)", re.DOTALL
)
_ISSUED_KEY = re.compile(
    _start(r"\w-")
    + r"""(?: (?:sk|gsk|xai|pplx|glpat|xox[a-z]|xapp|pypi|hf|npm|gh[pousr]|github_pat|whsec|shpat|lsv2)
              [-_](?=[\w-]{0,80}[0-9A-Z])[\w-]{16,}+
            | [sr]k_(?:live|test)_\w{8,}+
            | A[KS]IA[0-9A-Z]{16}
            | AIza[\w-]{30,}+
            | (?:ya29|SG)\.[\w.-]{20,}+
            | eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+
            | \d{3}-\d{2}-\d{4}(?![\w-])  # A US social security number.
          )""",
    re.VERBOSE | re.ASCII,
)
_CREDENTIAL = re.compile(
    r"""( (?i:bearer)\ (?=[\w.~+/-]{12}|[\w.~+/-]{0,12}\d)
        | (?i:authorization)[\\"':=\ ]{1,8}(?i:basic|token)\ ++
        | hooks\.slack\.com/services/
        ) [\w.~+/-]{6,}+=*""",
    re.VERBOSE | re.ASCII,
)
_URL_PASSWORD = re.compile(r"(://[^\s:/@\"]{0,100}+:)[^\s/\"]{1,200}(?=@)")
_NAMED_SECRET = re.compile(
    r"""(?P<name> pass(?:word|wd|phrase|code) | pwd | secret | token | cookie | signature | authorization
                | cv[vc]2? | (?<![a-z])(?:pin|otp|sig)(?:[\ _-]?(?:code|number))? | security[\ _-]?code
                | (?:api|access|secret|private|account|auth|license)[\ _-]?key )
        (?P<link> \\{0,7}["']?\ {0,3}(?:=>|[:=])\ {0,3} | \ (?:is|was|to):?\  | \  )
        (?: (?P<quote>\\{0,7}["'`]) (?P<quoted>(?:\\.|[^\\\n]){1,4000}?) (?P=quote)
          | (?=(?P<bare>[^\s"'`\\&,;(){}\[\]<>]{1,4000}+)) )""",
    re.VERBOSE | re.IGNORECASE,
)
_CODE_NAME = re.compile(r"cv|pin|otp|security|passcode", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]*(?:[-_][a-z]+)*|[A-Z]+")
_END_OF_CLAUSE = re.compile(r"$|[\n\r,;\"']|\\[nr\"]")

_GAP = r" \u00a0\u202f.\-\u2010-\u2013"
_NUMBER = re.compile(
    rf"(?:\+|{_start('A-Za-z0-9_')}\(?)\d(?:(?:[{_GAP}]{{1,3}}|\)[{_GAP}]?|[{_GAP}]?\()?\d){{6,}}+"
)
_CARD = re.compile(
    rf"(?<!\d)(?<!\d\.)(?:\d{{13,19}}|\d{{4}}([{_GAP}]{{1,3}})(?:\d{{4}}\1\d{{4}}\1\d{{4}}|\d{{6}}\1\d{{4,5}}))(?!\d)"
)
_ISSUER = re.compile(r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7]|35|6\d)\d{14}(?:\d{3})?|3[04678]\d{12,13}")
_PHONE = re.compile(
    rf"""(?<!\d)(?<!\d[.-])
        (?: (?!\+\d+\.\d\d?(?![\d.]))\+[1-9](?:[{_GAP}()]{{0,2}}\d){{7,14}}
          | (?:1[{_GAP}]?)?\(\d{{3}}\)[{_GAP}]?\d{{3}}[{_GAP}]?\d{{4}}
          | (?:1[{_GAP}])?\d{{3}}[{_GAP}]\d{{3}}[{_GAP}]\d{{4}}
          | \(\d{{2,5}}\)\ ?\d{{3,5}}[{_GAP}]?\d{{3,4}}
          | (?!\d\d[.-]\d\d[.-]\d{{4}})0\d{{1,4}}[{_GAP}]\d(?:[{_GAP}]?\d){{5,10}}(?<=[\d{_GAP}]{{11}})
        )(?![.-]?\d)""",
    re.VERBOSE,
)
_LEADING_PHONE = re.compile(rf"\(?\d(?:[{_GAP}()]{{0,2}}\d){{6,14}}(?!\d)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[.-]\d\d?[.-]\d{4}")


def _cue(words: str) -> re.Pattern[str]:
    """Matches text that ends by announcing a value, as `phone_number": "` and `call me at ` do."""
    filler = r"(?:[\W_]{0,8}(?:number|num|no|id|is|was|me|us|back|at|on|to)){0,4}[\W_]{0,10}"
    return re.compile(rf"(?:{words}){filler}$", re.IGNORECASE)


_PHONE_CUE = _cue(
    r"(?<!smart)(?<!head)(?<!micro)(?<!\bi)phone|mobile?|\bcell|\bt[eé]l\w{0,7}|fax|whatsapp|sms|msisdn"
    r"|\bcall|\bdial|(?:text|reach|contact) (?:me|us)|(?:my|contact|callback)[ _]?number|电话|手机|電話"
)
_CARD_CUE = _cue(r"card|visa|amex|\bcc|\bpan")
_ID_CUE = _cue(r"order|invoice|tracking|ticket|booking|reservation|reference|\bsku|\bitem|\bisbn")


def mask(text: str) -> str:
    """Swaps emails, phone numbers, card numbers and secrets for `[email]`, `[phone]`, `[card]`, `[secret]`.

    Mask before you truncate: half an address is not recognised.
    """
    # Masking one value can lay bare the edge of its neighbour.
    for _ in range(_MAX_PASSES):
        plain = _UNICODE_ESCAPE.sub(_unescape, text) if "\\u" in text else text
        masked = _mask_once(plain)
        if masked == plain:
            break
        text = masked
    return text


def mask_strings(data: Any) -> Any:
    """Masks the strings in nested lists and dicts."""
    if isinstance(data, dict):
        return {key: mask_strings(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [mask_strings(item) for item in data]
    return mask(data) if isinstance(data, str) else data


def _unescape(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    is_safe = (character.isprintable() and character not in '"\\') or character in "\u00a0\u202f"
    return character if is_safe else escape[0]


def _mask_once(text: str) -> str:
    text = _PRIVATE_KEY.sub("[secret]", text)
    text = _URL_PASSWORD.sub(r"\1[secret]", text)
    if _EMAIL_SIGN.search(text):
        text = _EMAIL.sub("[email]", text)
    text = _ISSUED_KEY.sub("[secret]", text)
    text = _CREDENTIAL.sub(r"\1[secret]", text)
    return _NUMBER.sub(_mask_number, _mask_named_secrets(text))


def _mask_named_secrets(text: str) -> str:
    pieces, done = [], 0
    for found in _NAMED_SECRET.finditer(text):
        start, end = found.span("quoted" if found["quote"] else "bare")
        if found["bare"]:
            end = start + len(found["bare"].rstrip(".:?"))
        if done <= start < end and _is_secret(found, text[start:end]):
            pieces += [text[done:start], "[secret]"]
            done = end
    return "".join([*pieces, text[done:]])


def _is_secret(found: re.Match[str], value: str) -> bool:
    """Tells `password is hunter2` from `password is wrong`, and `token=abc` from `token: expired`."""
    name, link = found["name"].lower(), found["link"]
    is_assigned = ":" in link or "=" in link
    if value in ("null", "None", "true", "false", "True", "False") or not value.strip("=!*"):
        return False
    if is_assigned and (found["quote"] or "=" in link):
        return True
    if _CODE_NAME.match(name) and value.isdigit():
        return len(value) >= 3
    if link == " ":
        return len(value) >= 6 and any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    if name.startswith("pass") and found["quote"]:
        return True
    if name.startswith("pass") and is_assigned and _END_OF_CLAUSE.match(found.string, found.end("bare")):
        return True
    return len(value) >= 4 and not _PLAIN_WORD.fullmatch(value.rstrip("!"))


def _mask_number(found: re.Match[str]) -> str:
    """A run of digits and separators may hold several numbers, such as a card and its expiry."""
    number = found[0]
    before = found.string[max(0, found.start() - _CUE_REACH) : found.start()]
    is_part_of_word = re.search(r"[A-Za-z0-9]-$", before) is not None
    is_id = is_part_of_word or _ID_CUE.search(before) is not None

    def mask_card(card: re.Match[str]) -> str:
        digits = re.sub(r"\D", "", card[0])
        is_valid = _ISSUER.fullmatch(digits) and _passes_luhn(digits)
        # A mistyped card number is still most of one.
        looks_like_one = (card[1] and digits[0] in "3456" and not is_id) or _CARD_CUE.search(before)
        return "[card]" if is_valid or looks_like_one else card[0]

    number = _CARD.sub(mask_card, number)
    if _PHONE_CUE.search(before) and not _DATE.match(number) and (phone := _LEADING_PHONE.match(number)):
        number = "[phone]" + number[phone.end() :]
    return number if is_id and number[0] != "+" else _PHONE.sub("[phone]", number)


def _passes_luhn(digits: str) -> bool:
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0
